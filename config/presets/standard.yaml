# The avatar you keep. Its values are the defaults in src/splatar/settings/sections.py.
{}
