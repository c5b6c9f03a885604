use super::{Extent, Value};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

#[derive(Clone)]
pub struct List(Arc<(Box<[Value]>, Extent)>);

impl List {
    pub(super) fn extent(&self) -> Extent {
        self.0.1
    }
}

impl From<Vec<Value>> for List {
    fn from(items: Vec<Value>) -> List {
        let extent = Extent::around(items.iter().map(|item| (0, item)));
        List(Arc::new((items.into(), extent)))
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0.0
    }
}

impl PartialEq for List {
    fn eq(&self, other: &List) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || **self == **other
    }
}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
