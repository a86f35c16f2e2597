"""An avatar for other programs: PLY, SPZ, glTF and a web page."""
