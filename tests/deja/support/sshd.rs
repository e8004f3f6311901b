//! A real `sshd` of the test's own, on loopback. Each host name leads to another scratch home.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::{Background, Home, eventually};

pub struct Sshd {
    _server: Background,
    folder: TempDir,
    port: u16,
}

impl Sshd {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let port = super::port::unused_port();
        for key in ["host", "user"] {
            let mut keygen = Command::new("ssh-keygen");
            keygen.args(["-q", "-t", "ed25519", "-N", "", "-f", key]).current_dir(&folder);
            assert!(keygen.status().expect("run scripts/test").success());
        }
        let at = folder.path().display();
        // The login's own home is never entered or read.
        let settings = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {at}/host\nAuthorizedKeysFile {at}/user.pub\n\
             PidFile none\nStrictModes no\nPermitUserRC no\nPasswordAuthentication no\n\
             KexAlgorithms curve25519-sha256\nSetEnv HOME={at}\nAcceptEnv SCRATCH_HOME\n\
             ForceCommand cd \"$SCRATCH_HOME\" && exec env -i HOME=\"$SCRATCH_HOME\" TZ=UTC TERM=xterm \
             TMUX_TMPDIR=\"$SCRATCH_HOME\" PATH=\"$SCRATCH_HOME/bin:/usr/bin:/bin\" sh -c \"$SSH_ORIGINAL_COMMAND\"\n"
        );
        fs::write(folder.path().join("sshd_config"), settings).unwrap();
        if cfg!(target_os = "linux") && rustix::process::geteuid().is_root() {
            // A service manager would have made it.
            fs::create_dir_all("/run/sshd").unwrap();
        }
        let mut sshd = Command::new("/usr/sbin/sshd");
        sshd.args(["-D", "-e", "-f"]).arg(folder.path().join("sshd_config")).stderr(Stdio::null());
        let server = Background(sshd.env_clear().spawn().expect("run scripts/test"));
        eventually("sshd listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { _server: server, folder, port }
    }

    /// Makes `name` lead to the home, installs deja there, and lets it reach the other homes.
    pub fn add(&self, name: &str, home: &mut Home) {
        let (at, port, root) = (self.folder.path().display(), self.port, home.root());
        let config = self.folder.path().join("ssh_config");
        let mut file = fs::File::options().append(true).create(true).open(&config).unwrap();
        writeln!(
            file,
            "Host {name}\nHostName 127.0.0.1\nPort {port}\nIdentityFile {at}/user\nIdentitiesOnly yes\n\
             UserKnownHostsFile {at}/known\nStrictHostKeyChecking accept-new\nLogLevel ERROR\n\
             SetEnv SCRATCH_HOME={}",
            root.display()
        )
        .unwrap();
        // ssh finds its config by the login's home, and not by HOME.
        home.install_agent("ssh", &format!("exec /usr/bin/ssh -F {} \"$@\"", config.display()));
        fs::create_dir_all(home.path(".local/bin")).unwrap();
        symlink(env!("CARGO_BIN_EXE_deja"), home.path(".local/bin/deja")).unwrap();
    }
}
