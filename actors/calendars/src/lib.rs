//! Date arithmetic in thirty-two calendars.
