use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use tokio::net::unix::pipe::Receiver;

use super::{Event, Scope, WatchId};

/// Several times what the queue usually holds. It keeps a busy writer from prolonging a drain for ever.
const MOST_EVENTS: usize = 1 << 16;

pub struct Notifier(OwnedFd);

impl Notifier {
    pub fn new() -> io::Result<Self> {
        Ok(Self(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?))
    }

    /// For something that is already watched it returns the same id, and never narrows the scope.
    pub fn add(&self, path: &Path, scope: Scope) -> io::Result<WatchId> {
        let of_entries = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let of_itself = WatchFlags::DELETE_SELF | WatchFlags::MOVE_SELF;
        let mut flags = of_entries | of_itself | WatchFlags::ATTRIB | WatchFlags::MASK_ADD;
        flags.set(WatchFlags::MODIFY, scope == Scope::Contents);
        Ok(WatchId(inotify::add_watch(&self.0, path, flags)?))
    }

    pub fn remove(&self, watch: WatchId) {
        // It fails if the watch has already gone with its file.
        let _ = inotify::remove_watch(&self.0, watch.0);
    }

    /// Visits the events of every change that was made before this call. It never waits.
    pub fn drain(&self, mut visit: impl FnMut(Event)) {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.0, &mut buffer);
        for _ in 0..MOST_EVENTS {
            let event = match events.next() {
                Ok(event) => event,
                Err(Errno::WOULDBLOCK) => return,
                Err(_) => break,
            };
            let (watch, flags) = (WatchId(event.wd()), event.events());
            let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
            visit(match name {
                _ if flags.contains(ReadFlags::QUEUE_OVERFLOW) => Event::Overflow,
                // A truncation that also changes attributes comes as one event with both flags.
                _ if flags == ReadFlags::MODIFY => Event::Write { watch, name },
                Some(name) => Event::Entry {
                    folder: watch,
                    name,
                    is_folder: flags.contains(ReadFlags::ISDIR),
                },
                None => Event::Itself(watch),
            });
        }
        visit(Event::Overflow);
    }

    /// Calls `on_events` whenever new events have been queued. It returns only with an error.
    pub fn listen(&self, mut on_events: impl FnMut()) -> io::Result<()> {
        tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
            // Of tokio's ways to wait for any descriptor, only this one needs no unsafe code.
            let queue = Receiver::from_owned_fd_unchecked(self.0.try_clone()?)?;
            loop {
                queue.readable().await?;
                // This has the next wait last until another event comes.
                let _ = queue.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
                on_events();
            }
        })
    }
}

/// Whether a watch on this path gets an event for every change. On a network file system, FUSE, or a
/// virtual machine's shared folder, it misses those that are made from the other side.
pub fn reports_changes(path: &Path) -> bool {
    const LOCAL: [u32; 15] = [
        0xef53,      // ext2, ext3 and ext4
        0x9123_683e, // Btrfs
        0x5846_5342, // XFS
        0x2fc1_2fc1, // ZFS
        0xf2f5_2010, // F2FS
        0xca45_1a4e, // bcachefs
        0x0102_1994, // tmpfs
        0x8584_58f6, // ramfs
        0x794c_7630, // overlayfs
        0xf15f,      // eCryptfs
        0x4d44,      // FAT
        0x2011_bab0, // exFAT
        0x7366_746e, // ntfs3
        0x7371_7368, // SquashFS
        0x0187,      // autofs
    ];
    rustix::fs::statfs(path).is_ok_and(|system| LOCAL.contains(&(system.f_type as u32)))
}

/// Differs after a disk has been mounted, which replaces a folder's contents without an event.
pub fn mounts() -> Vec<u8> {
    std::fs::read("/proc/self/mounts").unwrap_or_default()
}
