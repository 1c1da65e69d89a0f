"""Plain records to pictures: plots, the HTML pages and attention overlays."""
