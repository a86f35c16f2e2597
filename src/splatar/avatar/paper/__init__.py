"""ExAvatar's own field: triplanes and MLPs on a uniformly subdivided mesh."""
