"""Videos, folders of images, datasets and their splits."""
