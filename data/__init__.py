"""The generator of the sample. It is not part of the installed package."""
