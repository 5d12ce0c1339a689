"""How every component is built."""

from kfp import dsl

IMAGE = "hydrofleet-components:0.1.0"  # as `make images` names it

# The image has everything, so no task runs pip.
component = dsl.component(base_image=IMAGE, install_kfp_package=False)
