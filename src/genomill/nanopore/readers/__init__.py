"""A reader for each format. All yield blocks of `Reads`; `read_lot` is the way in."""
