//! A PDF's text in reading order, and its pages as pictures.
