"""`python -m splatar`, which is how the rules call the stages."""

from splatar.cli.main import main

if __name__ == "__main__":
    main()
