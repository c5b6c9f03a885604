//! Which keys a rule file may have. The compiler checks against these tables, and editors get them as a JSON Schema.

mod editor_schema;
mod starting;
mod tables;
#[cfg(test)]
mod tests;

pub use editor_schema::editor_schema;
pub(crate) use starting::*;
pub(crate) use tables::*;

/// The keys of one kind of map.
pub struct Keys {
    /// For messages: "a step".
    pub owner: &'static str,
    pub groups: &'static [&'static [Key]],
    /// Reserved words, which get a clearer refusal than a slip does.
    pub unsupported: &'static [&'static str],
}

impl Keys {
    pub fn iter(&self) -> impl Iterator<Item = &'static Key> + Clone + use<> {
        self.groups.iter().copied().flatten()
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + Clone + use<> {
        self.iter().map(|key| key.name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().any(|known| known == name)
    }
}

pub struct Key {
    pub name: &'static str,
    pub shape: Shape,
    /// A phrase that can follow the key's name and a colon.
    pub about: &'static str,
    pub is_required: bool,
    /// A key that must stand beside it.
    pub companion: Option<&'static str>,
}

/// What a key's value looks like.
pub enum Shape {
    Any,
    Text,
    /// Text, a number or a boolean.
    Scalar,
    /// What [`crate::is_valid_name`] accepts.
    Name,
    Boolean,
    Count,
    /// A bare expression.
    Test,
    List,
    Map,
    Word(&'static [&'static str]),
    ActionName,
    Steps,
    /// Steps that may have `needs`.
    Nodes,
    /// A map from names to steps.
    Branches,
    Keyed(&'static Keys),
    /// A map that has exactly one of the listed keys.
    OneOf(&'static Keys, &'static [Key]),
    ListOf(&'static Shape),
    Either(&'static [Shape]),
}

pub const fn optional(name: &'static str, shape: Shape, about: &'static str) -> Key {
    Key { name, shape, about, is_required: false, companion: None }
}

pub const fn required(name: &'static str, shape: Shape, about: &'static str) -> Key {
    Key { is_required: true, ..optional(name, shape, about) }
}

pub const fn beside(companion: &'static str, name: &'static str, shape: Shape, about: &'static str) -> Key {
    Key { companion: Some(companion), ..optional(name, shape, about) }
}

pub const fn keys(owner: &'static str, groups: &'static [&'static [Key]]) -> Keys {
    Keys { owner, groups, unsupported: &[] }
}
