//! The keys that an embedded server keeps in its data folder.

use crate::text_file;
use anyhow::Context;
use std::fs::File;
use std::io::Write;
use std::path::Path;

pub const DEFAULT_DATA_DIR: &str = ".stepmill";

#[derive(Clone, Copy)]
pub enum KeyFile {
    Admin,
    Master,
}

impl KeyFile {
    fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin-key",
            Self::Master => "master-key",
        }
    }

    pub fn read(self, data_dir: &Path) -> anyhow::Result<Option<String>> {
        let path = data_dir.join(self.name());
        path.exists().then(|| Ok(text_file::read(&path)?.trim().to_owned())).transpose()
    }

    pub fn read_or_make(self, data_dir: &Path) -> anyhow::Result<String> {
        if let Some(key) = self.read(data_dir)? {
            return Ok(key);
        }
        let key = data_encoding::HEXLOWER.encode(&rand::random::<[u8; 32]>());
        self.save(data_dir, &key).with_context(|| format!("cannot write {} in {}", self.name(), data_dir.display()))?;
        Ok(key)
    }

    /// Whole or not at all, and on disk before anything is encrypted with it. A temporary file has mode 0600.
    fn save(self, data_dir: &Path, key: &str) -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(data_dir)?;
        writeln!(file, "{key}")?;
        file.as_file().sync_all()?;
        file.persist(data_dir.join(self.name()))?;
        File::open(data_dir)?.sync_all()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn a_key_is_made_once_and_only_its_owner_can_read_it() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(KeyFile::Admin.read(folder.path()).unwrap(), None);
        let key = KeyFile::Admin.read_or_make(folder.path()).unwrap();
        assert_eq!(KeyFile::Admin.read_or_make(folder.path()).unwrap(), key);
        assert_ne!(KeyFile::Master.read_or_make(folder.path()).unwrap(), key);
        assert_eq!(folder.path().join("admin-key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}
