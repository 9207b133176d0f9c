//! Silica's actors: beings, their turns, the gate and the supervisors.
