"""The SavedModel."""

FORMAT_VERSION = 1
DESCRIPTION = "assets.extra/tfsum.json"  # TensorFlow leaves this folder to its users.
