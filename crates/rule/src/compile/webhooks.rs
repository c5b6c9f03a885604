//! How a sender proves itself, in a `webhook` trigger and in a `source` document.

use super::Compiler;
use crate::grammar::{self, Keys};
use crate::problem::{Complaint, excerpt};
use crate::yaml::{Content, Node};
use crate::{DocumentKind, Name, Scheme, Source, Verify};

/// The keys that only one scheme takes.
const SCHEME_KEYS: [(&str, &str); 3] = [("user", "basic"), ("header", "hmac"), ("prefix", "hmac")];

impl Compiler {
    pub(super) fn webhook(&mut self, node: &Node) -> Option<Verify> {
        if node.as_scalar().is_some() {
            let complaint = Complaint::new("a webhook needs `verify`");
            return self.refuse(node.at, complaint.help(format!("add `verify`: {}", grammar::ABOUT_VERIFY)));
        }
        self.check_keys(node, &grammar::WEBHOOK)?;
        self.verify(node, &grammar::WEBHOOK)
    }

    pub(super) fn source(&mut self, root: &Node, name: Option<&str>) -> Option<Source> {
        self.check_keys(root, &grammar::SOURCE)?;
        let name = self.own_name(root, DocumentKind::Source, name);
        let event_type = root.get("type").and_then(|node| self.bare_label(node));
        Some(Source { verify: self.verify(root, &grammar::SOURCE)?, name: name?, event_type })
    }

    fn verify(&mut self, map: &Node, keys: &Keys) -> Option<Verify> {
        let word = self.word(map, "verify", &grammar::SCHEMES, grammar::SCHEMES)?;
        for (key, owner) in SCHEME_KEYS.into_iter().filter(|(_, owner)| *owner != word) {
            if let Some(stray) = map.entry(key) {
                let complaint = Complaint::new(format!("`verify: {word}` does not take `{key}`"));
                self.report(stray.at, complaint.help(format!("remove it: it belongs to `verify: {owner}`")));
            }
        }
        let secrets = match map.get("secret") {
            None if word == "none" => Some(Vec::new()),
            Some(secret) if word == "none" => {
                let complaint = Complaint::new("`verify: none` checks no secret");
                self.refuse(secret.at, complaint.help("remove it, or choose a scheme such as `token`"))
            }
            Some(secret) => self.secret_names(secret),
            None => self.lacking(map, keys, "secret", "add `secret: NAME`, the name of a stored secret"),
        };
        let scheme = match word {
            "github" => Scheme::Github,
            "gitlab" => Scheme::Gitlab,
            "slack" => Scheme::Slack,
            "stripe" => Scheme::Stripe,
            "standard" => Scheme::Standard,
            "hmac" => self.hmac(map, keys)?,
            "token" => Scheme::Token,
            "basic" => Scheme::Basic { user: map.get("user").and_then(|node| self.user(node)) },
            "none" => Scheme::None,
            other => unreachable!("the scheme `{other}` has no meaning"),
        };
        Some(Verify { scheme, secrets: secrets? })
    }

    fn secret_names(&mut self, node: &Node) -> Option<Vec<Name>> {
        let names = if let Content::List(names) = &node.content { names } else { std::slice::from_ref(node) };
        if !(1..=2).contains(&names.len()) {
            let complaint = Complaint::new(format!("`secret` takes one or two names, found {}", names.len()));
            return self.refuse(node.at, complaint.help("during a rotation, write `secret: [NEW, OLD]`"));
        }
        self.each(names.iter(), |this, name| this.fixed_name(name, "a secret's name"))
    }

    fn hmac(&mut self, map: &Node, keys: &Keys) -> Option<Scheme> {
        let prefix = map.get("prefix").and_then(|node| self.fixed_text(node, "a prefix")).unwrap_or_default();
        let Some(node) = map.get("header") else {
            return self.lacking(map, keys, "header", "add `header: NAME`, the header that holds the signature");
        };
        let header = self.fixed_text(node, "a header's name")?;
        let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        if header.is_empty() || !header.chars().all(is_token) {
            let complaint = Complaint::new(format!("`{}` is not a header's name", excerpt(header)));
            return self.refuse(node.at, complaint.help("write only the name, such as X-Signature"));
        }
        Some(Scheme::Hmac { header: header.to_ascii_lowercase().into(), prefix: prefix.into() })
    }

    fn user(&mut self, node: &Node) -> Option<Name> {
        let user = self.fixed_text(node, "a user's name")?;
        if user.contains(':') {
            let complaint = Complaint::new("a user's name cannot hold `:`");
            return self.refuse(node.at, complaint.help("store the password as a secret, and name that in `secret`"));
        }
        Some(user.into())
    }

    fn lacking<T>(&mut self, map: &Node, keys: &Keys, key: &str, help: &str) -> Option<T> {
        if keys.has_stray_key(map) {
            return None;
        }
        self.refuse(map.at, Complaint::new(format!("{} needs `{key}`", keys.owner)).help(help))
    }
}
