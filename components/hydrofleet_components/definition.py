"""How every component is built.

KFP ships a component as the text of its function, and reads its inputs from that signature. So a
component that takes a pipeline's request must list every parameter, and passes on `locals()`.
"""

from kfp import dsl

IMAGE = "hydrofleet-components:0.1.0"  # as `make images` names it

# The image has everything, so no task runs pip. KFP's previews would import PyTorch for nothing.
component = dsl.component(base_image=IMAGE, install_kfp_package=False, artifact_previews=False)
