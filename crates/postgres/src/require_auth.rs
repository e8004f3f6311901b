//! `require_auth`: the ways of logging in that a server may ask for.

use std::io;

use super::invalid;

/// Each method's name, and the code with which a server asks for it. `oauth` has the code of
/// `scram-sha-256`, but deja cannot log in that way.
const METHODS: [(&str, Option<u32>); 7] = [
    ("none", Some(0)),
    ("password", Some(3)),
    ("md5", Some(5)),
    ("gss", Some(7)),
    ("sspi", Some(9)),
    ("scram-sha-256", Some(10)),
    ("oauth", None),
];

/// A message's type, its length, and the code of a method.
pub(super) const REQUEST_BYTES: usize = 9;

#[derive(Clone)]
pub(super) struct AllowedMethods(Vec<&'static str>);

impl AllowedMethods {
    /// From a list such as `md5,scram-sha-256` or `!none,!password`.
    pub fn parse(list: Option<&str>) -> io::Result<Self> {
        let is_negated = list.is_none_or(|list| list.starts_with('!'));
        let mut listed = Vec::new();
        for entry in list.into_iter().flat_map(|list| list.split(',')) {
            let name = if is_negated { entry.strip_prefix('!') } else { Some(entry) };
            match name.filter(|name| METHODS.iter().any(|(known, _)| known == name)) {
                Some(name) if !listed.contains(&name) => listed.push(name),
                _ => {
                    return Err(invalid(format!(
                        "require_auth must list some of {}, each once, with `!` before all or none",
                        METHODS.map(|(name, _)| name).join(", ")
                    )));
                }
            }
        }
        let names = METHODS.into_iter().map(|(name, _)| name);
        Ok(Self(names.filter(|name| listed.contains(name) != is_negated).collect()))
    }

    /// Checks the start of the server's first message.
    pub fn check(&self, message: [u8; REQUEST_BYTES]) -> io::Result<()> {
        // Any other message, or method, fails the login anyway.
        let [b'R', _, _, _, _, code @ ..] = message else { return Ok(()) };
        match METHODS.iter().find(|(_, known)| *known == Some(u32::from_be_bytes(code))) {
            Some((name, _)) if !self.0.contains(name) => Err(io::Error::other(format!(
                "the server's login method is `{name}`, which require_auth does not allow"
            ))),
            _ => Ok(()),
        }
    }
}
