use crate::Name;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

/// Short text lies in the value itself, and long text is shared.
#[derive(Clone, PartialEq, Eq)]
pub struct Text(Storage);

#[derive(Clone, PartialEq, Eq)]
enum Storage {
    Inline(Name),
    Shared(Arc<str>),
}

impl From<&str> for Text {
    fn from(text: &str) -> Text {
        Text(if text.len() <= size_of::<Name>() { Storage::Inline(text.into()) } else { Storage::Shared(text.into()) })
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        match &self.0 {
            Storage::Inline(text) => text,
            Storage::Shared(text) => text,
        }
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}
