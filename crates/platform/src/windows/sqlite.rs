//! SQLite opens its files in a way that forbids others to rename or delete them. An agent that did so
//! while deja was reading would fail, so deja has SQLite allow it.

use std::sync::Once;
use std::{mem, ptr};

use rusqlite::ffi::sqlite3_vfs_find;
use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::Security::SECURITY_ATTRIBUTES;
use windows_sys::Win32::Storage::FileSystem::{CreateFileW, FILE_SHARE_DELETE};
use windows_sys::core::PCWSTR;

/// Holds for every database that this process opens from now on.
pub fn let_open_databases_be_moved() {
    static REPLACED: Once = Once::new();
    // SAFETY: SQLite's default VFS is static. SQLite casts the function back to the type of
    // `CreateFileW`, which is the type that it has.
    REPLACED.call_once(|| unsafe {
        let vfs = sqlite3_vfs_find(ptr::null());
        if let Some(set_system_call) = vfs.as_ref().and_then(|vfs| vfs.xSetSystemCall) {
            let open = mem::transmute::<*const (), unsafe extern "C" fn()>(open as *const ());
            set_system_call(vfs, c"CreateFileW".as_ptr(), Some(open));
        }
    });
}

unsafe extern "system" fn open(
    name: PCWSTR,
    access: u32,
    sharing: u32,
    security: *const SECURITY_ATTRIBUTES,
    disposition: u32,
    flags: u32,
    template: HANDLE,
) -> HANDLE {
    let sharing = sharing | FILE_SHARE_DELETE;
    // SAFETY: SQLite has made these arguments for this very function.
    unsafe { CreateFileW(name, access, sharing, security, disposition, flags, template) }
}
