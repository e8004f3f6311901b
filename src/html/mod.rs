//! A transcript as HTML.
