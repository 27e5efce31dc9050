//! A test's own database, on the server that `.ci/postgres` starts.

use std::process::Command;

use crate::stage::{Process, Stage};

pub(crate) struct Database {
    /// The superuser's password.
    pub(crate) password: String,
    address: String,
    name: String,
}

impl Database {
    pub(crate) fn new() -> Self {
        Self::on(&std::env::var("TROUPE_TEST_POSTGRES").expect("run this under .ci/postgres"))
    }

    pub(crate) fn on(server: &str) -> Self {
        let (password, rest) = server.strip_prefix("postgres://troupe:").unwrap().split_once('@').unwrap();
        let (address, name) = rest.split_once('/').unwrap();
        let server = Self { password: password.into(), address: address.into(), name: name.into() };
        let name = format!("test_{:x}", fastrand::u64(..));
        server.sql(&format!("CREATE DATABASE {name}"));
        Self { name, ..server }
    }

    pub(crate) fn url(&self) -> String {
        self.url_as("troupe", &self.password)
    }

    pub(crate) fn url_as(&self, user: &str, password: &str) -> String {
        format!("postgres://{user}:{password}@{}/{}", self.address, self.name)
    }

    /// Makes a user with no rights, and gives its name.
    pub(crate) fn user(&self, password: &str) -> String {
        let user = format!("user_{:x}", fastrand::u64(..));
        self.sql(&format!("CREATE USER {user} PASSWORD '{password}'; REVOKE CREATE ON SCHEMA public FROM public"));
        user
    }

    pub(crate) fn sql(&self, statement: &str) -> String {
        let mut psql = Command::new("psql");
        let done = psql.args(["--no-psqlrc", "-At", "-c", statement, &self.url()]).output().unwrap();
        assert!(done.status.success(), "{done:?}");
        String::from_utf8(done.stdout).unwrap().trim().into()
    }

    /// A stage whose commands find this database in `TROUPE_STORE`.
    pub(crate) fn stage(&self) -> Stage {
        let mut stage = Stage::new();
        stage.store = Some(self.url());
        stage
    }
}

/// Makes `NAME.crt` and `NAME.key` on the stage: an authority's, or with `signer` a server's for 127.0.0.1.
pub(crate) fn certify(stage: &Stage, name: &str, signer: Option<&str>) {
    let signed = signer.map(|signer| {
        format!(
            "-CA {signer}.crt -CAkey {signer}.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
        )
    });
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let words =
        format!("req -x509 {key} -subj /CN={name} -keyout {name}.key -out {name}.crt {}", signed.unwrap_or_default());
    let mut openssl = Command::new("openssl");
    Process::of(
        openssl.args(words.split_whitespace()).current_dir(stage.path("")).stderr(std::process::Stdio::piped()),
    )
    .wait()
    .exits(0);
}
