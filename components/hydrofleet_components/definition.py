"""How every component is built."""

from kfp import dsl

IMAGE = "hydrofleet-python"

# The image has everything, so no task runs pip.
component = dsl.component(base_image=IMAGE, install_kfp_package=False)
