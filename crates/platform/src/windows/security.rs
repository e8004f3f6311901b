//! Security identifiers (SIDs), owners and access lists. A SID is passed around as text.

use std::ffi::c_void;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{ERROR_SUCCESS, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW,
    GetNamedSecurityInfoW, SDDL_REVISION_1, SE_FILE_OBJECT,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES, TOKEN_QUERY,
    TOKEN_USER, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::CreateDirectoryW;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::{check, wide};

/// Memory that the system has allocated for a result.
struct Allocated(*mut c_void);

impl Drop for Allocated {
    fn drop(&mut self) {
        // SAFETY: The pointer is null, or came from a call whose result is to be freed this way.
        unsafe { LocalFree(self.0) };
    }
}

pub fn current_user() -> io::Result<String> {
    // Aligned for a `TOKEN_USER`, and with room for the longest SID after it.
    let mut buffer = [0_usize; 32];
    let (mut token, size, mut used) = (null_mut(), size_of_val(&buffer) as u32, 0);
    // SAFETY: The token is only owned once it has been opened. `size` is the buffer's, and after a
    // success the buffer starts with a `TOKEN_USER` whose SID lies within it.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = OwnedHandle::from_raw_handle(token);
        let user = buffer.as_mut_ptr().cast::<TOKEN_USER>();
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, user.cast(), size, &mut used))?;
        sid_text((*user).User.Sid)
    }
}

pub fn owner(path: &Path) -> io::Result<String> {
    let (path, mut owner, mut descriptor) = (wide(path), null_mut(), Allocated(null_mut()));
    // SAFETY: The path ends with a zero, and the parts that are not asked for may be null.
    let status = unsafe {
        GetNamedSecurityInfoW(
            path.as_ptr(),
            SE_FILE_OBJECT,
            OWNER_SECURITY_INFORMATION,
            &mut owner,
            null_mut(),
            null_mut(),
            null_mut(),
            &mut descriptor.0,
        )
    };
    match status {
        // SAFETY: The SID lies within the descriptor, which has not been freed yet.
        ERROR_SUCCESS if !owner.is_null() => unsafe { sid_text(owner) },
        ERROR_SUCCESS => Err(io::ErrorKind::Unsupported.into()),
        error => Err(io::Error::from_raw_os_error(error.cast_signed())),
    }
}

/// `security` is in the Security Descriptor Definition Language.
pub fn create_folder(path: &Path, security: &str) -> io::Result<()> {
    let (path, security, mut descriptor) = (wide(path), wide(security), Allocated(null_mut()));
    // SAFETY: Both texts end with a zero, and the descriptor outlives its use.
    unsafe {
        check(ConvertStringSecurityDescriptorToSecurityDescriptorW(
            security.as_ptr(),
            SDDL_REVISION_1,
            &mut descriptor.0,
            null_mut(),
        ))?;
        let attributes = SECURITY_ATTRIBUTES {
            nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
            lpSecurityDescriptor: descriptor.0,
            bInheritHandle: 0,
        };
        check(CreateDirectoryW(path.as_ptr(), &attributes))
    }
}

/// # Safety
///
/// `sid` must point to a valid SID.
unsafe fn sid_text(sid: PSID) -> io::Result<String> {
    let mut text = null_mut();
    // SAFETY: After a success, `text` is UTF-16 that ends with a zero, and is ours to free.
    unsafe {
        check(ConvertSidToStringSidW(sid, &mut text))?;
        let _allocated = Allocated(text.cast());
        let length = (0..).take_while(|&at| *text.add(at) != 0).count();
        Ok(String::from_utf16_lossy(std::slice::from_raw_parts(text, length)))
    }
}
