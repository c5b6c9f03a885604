//! Depends on every library, so that building one crate alone reuses the builds of all the others.
