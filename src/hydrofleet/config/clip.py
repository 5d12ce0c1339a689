"""The unit that everything works on: five seconds of mono audio at 22,050 Hz."""

RATE = 22_050
SECONDS = 5
SAMPLES = SECONDS * RATE
# The shape of a clip's feature maps, and the number of samples from one frame to the next.
BANDS = 128
FRAMES = 216
HOP = 512
# Raise this when any feature's values change. A network works only with its own revision.
FRONT_END_REVISION = 2
