"""Who is in a video, which of them the avatar is of, and which views show that person well."""
