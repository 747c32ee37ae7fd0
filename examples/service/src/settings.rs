//! The settings file. `settings.toml` explains each key.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use ebbpool::Config;
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub address: SocketAddr,
    pub database_file: PathBuf,
    #[serde(with = "humantime_serde")]
    pub deadline: Duration,
    #[serde(with = "humantime_serde")]
    pub grace: Duration,
    pub database: Config,
    pub compute: Config,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            address: (Ipv4Addr::LOCALHOST, 8080).into(),
            database_file: "notes.db".into(),
            deadline: Duration::from_secs(2),
            grace: Duration::from_secs(5),
            database: Config::new(),
            compute: Config::new(),
        }
    }
}

impl Settings {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || anyhow::Ok(toml::from_str::<Self>(&fs::read_to_string(path)?)?);
        let file = read().with_context(|| format!("cannot read {}", path.display()))?;
        // The percentiles and the page of running tasks need timing.
        Ok(Self {
            database: file.database.timing(true),
            compute: file.compute.timing(true),
            ..file
        })
    }
}
