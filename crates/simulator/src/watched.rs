use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

/// A value that tasks can wait on. Tokio's `watch` wakes its waiters in a random order, which no seed would repeat.
#[derive(Default)]
pub struct Watched<T> {
    value: Mutex<T>,
    changed: Notify,
}

impl<T> Watched<T> {
    pub fn get(&self) -> MutexGuard<'_, T> {
        self.value.lock()
    }

    pub fn change(&self, change: impl FnOnce(&mut T)) {
        change(&mut self.get());
        self.changed.notify_waiters();
    }

    pub fn set(&self, value: T) {
        self.change(|old| *old = value);
    }

    pub async fn until(&self, holds: impl Fn(&T) -> bool) {
        while !holds(&self.get()) {
            self.changed.notified().await;
        }
    }
}
