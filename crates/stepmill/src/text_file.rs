use anyhow::{Context, ensure};
use std::path::Path;

/// Reads UTF-8, or the UTF-16 that a byte order mark announces, and drops the mark.
pub fn read(path: &Path) -> anyhow::Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let line = || text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
    ensure!(!malformed, "{}:{}: this line is not {} text", path.display(), line(), encoding.name());
    Ok(text.into_owned())
}
