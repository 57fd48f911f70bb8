"""The one builder of reports: single HTML files that work offline."""
