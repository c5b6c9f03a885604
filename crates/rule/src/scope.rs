//! What an expression can read.

use crate::Value;

pub trait Scope: Send + Sync {
    /// A variable: `event`, `vars`, `index`, a loop's variable and so on.
    fn get(&self, name: &str) -> Option<Value>;

    /// One entry of `vars`, `steps` or `secrets`, whose whole map may be costly to build.
    fn member(&self, name: &str, key: &str) -> Option<Value> {
        self.get(name)?.get(key).cloned()
    }

    /// The link behind `signal_url(name, data)`, where links can be made.
    fn signal_url(&self, _name: &str, _data: &Value) -> Option<String> {
        None
    }
}

impl<const N: usize> Scope for [(&str, Value); N] {
    fn get(&self, name: &str) -> Option<Value> {
        self.iter().find(|(candidate, _)| *candidate == name).map(|(_, value)| value.clone())
    }
}
