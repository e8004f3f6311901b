# Installs, upgrades or removes deja on Windows. `.\install.ps1 -Help` says how.
# It keeps to what Windows PowerShell 5.1 has, since that comes with Windows.
#
# A `try` without its `catch` does not parse, so a cut-off download does nothing. The inner block keeps
# these functions and settings out of the session that pipes the script into `iex`.
try {
& {
[CmdletBinding(PositionalBinding = $false)]
param([Parameter(Position = 0)][string]$Version, [switch]$Uninstall, [switch]$Help)

Set-StrictMode -Version 3
$ErrorActionPreference = 'Stop'

# scripts/package fills this in for a hosted release.
$builtInUrl = ''

# Words of deja's --help. They tell it from another program of that name, without running either.
$signature = 'Search, read and resume the history'

# Windows on ARM runs this build too.
$platform = 'windows-x86_64'

$usage = @'
Usage: install.ps1 [VERSION]     install that version of deja, or the latest
       install.ps1 -Uninstall    remove deja, and keep its archive

Variables:
  DEJA_INSTALL_DIR    the folder for the program [default: ~\.local\bin]
  DEJA_RELEASE_URL    the folder that holds the release, as https://... or file://...
'@

function Test-Deja([string]$Path) {
    [IO.File]::Exists($Path) -and [Text.Encoding]::ASCII.GetString([IO.File]::ReadAllBytes($Path)).Contains($signature)
}

function Get-InstallFolder {
    $folder = if ($env:DEJA_INSTALL_DIR) { $env:DEJA_INSTALL_DIR } else { [IO.Path]::Combine($HOME, '.local', 'bin') }
    # .NET would resolve it against the folder that PowerShell started in, and knows no `~`.
    $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($folder)
}

function Get-DataFolder {
    if ($env:DEJA_DATA_DIR) { return $env:DEJA_DATA_DIR }
    if ($env:XDG_DATA_HOME) { return [IO.Path]::Combine($env:XDG_DATA_HOME, 'deja') }
    [IO.Path]::Combine("$env:LOCALAPPDATA", 'deja', 'data')
}

function Get-ReleaseUrl([string]$Wanted) {
    $url = $(if ($env:DEJA_RELEASE_URL) { $env:DEJA_RELEASE_URL } else { $builtInUrl }).TrimEnd('/')
    if (-not $url) { throw "this installer does not know where to download deja`nhint: set DEJA_RELEASE_URL" }
    if ($url -notmatch '^(https|file)://') { throw 'DEJA_RELEASE_URL must start with https:// or file://' }
    # GitHub has a folder for each version, and this one for the latest.
    if ($Wanted) { $url -replace '^(https://.*)/latest/download$', "`$1/download/v$Wanted" } else { $url }
}

# Fetches one file of the release into the scratch folder, and returns its path there.
function Receive-File([string]$Url, [string]$Name, [string]$Scratch) {
    $path = [IO.Path]::Combine($Scratch, $Name)
    if ($Url -like 'file:*') {
        try { [IO.File]::Copy(([Uri]"$Url/$Name").LocalPath, $path) } catch { throw "cannot download $Url/$Name" }
        return $path
    }
    # Windows comes with curl. Invoke-WebRequest in 5.1 would follow a redirect to plain HTTP.
    $curl = Get-Command curl -CommandType Application -ErrorAction Ignore | Select-Object -First 1
    if (-not $curl) { throw 'downloading deja needs curl, which is not on PATH' }
    & $curl --fail --silent --show-error --globoff --location --connect-timeout 30 `
        --proto '=https' --proto-redir '=https' --output $path "$Url/$Name"
    if ($LASTEXITCODE -ne 0) { throw "cannot download $Url/$Name" }
    $path
}

# Finds the build in the list of checksums.
function Find-Build([string]$Url, [string]$Wanted, [string]$Scratch) {
    $builds = foreach ($line in [IO.File]::ReadAllLines((Receive-File -Url $Url -Name SHA256SUMS -Scratch $Scratch))) {
        if ($line -match "^([0-9a-f]{64}) [ *](deja-([0-9a-z.+-]+)-$platform\.zip)$") {
            [PSCustomObject]@{ Checksum = $Matches[1]; File = $Matches[2]; Version = $Matches[3] }
        }
    }
    $build = if ($Wanted) {
        $builds | Where-Object Version -EQ $Wanted | Select-Object -First 1
    } else {
        # Digits and dots only: a pre-release has to be asked for.
        $builds | Where-Object Version -Match '^[0-9.]+$' | Sort-Object { [Version]$_.Version } | Select-Object -Last 1
    }
    if (-not $build) { throw "$Url has no build of $("deja $Wanted".Trim()) for $platform" }
    $build
}

# Returns the path of the unpacked program.
function Expand-Build([string]$Url, $Build, [string]$Scratch) {
    $zip = Receive-File -Url $Url -Name $Build.File -Scratch $Scratch
    if ((Get-FileHash -LiteralPath $zip -Algorithm SHA256).Hash -ne $Build.Checksum) {
        throw "the checksum of $($Build.File) is wrong, so nothing was installed"
    }
    Add-Type -AssemblyName System.IO.Compression.FileSystem
    [IO.Compression.ZipFile]::ExtractToDirectory($zip, $Scratch)
    [IO.Path]::Combine($Scratch, [IO.Path]::GetFileNameWithoutExtension($zip), 'deja.exe')
}

function Test-Start([string]$Path) {
    try { & $Path --version | Out-Null; $LASTEXITCODE -eq 0 } catch { $false }
}

# Windows cannot delete a running program, but can rename it. Whatever is still running is deleted next time.
function Get-AsidePath([string]$Folder) { [IO.Path]::Combine($Folder, ".deja-$([Guid]::NewGuid()).exe") }

function Clear-Aside([string]$Folder) {
    foreach ($path in [IO.Directory]::GetFiles($Folder, '.deja-*.exe')) {
        try { [IO.File]::Delete($path) } catch { Write-Verbose "$path is still running" }
    }
}

function Get-PreviousPath([string]$Folder) {
    $path = [IO.Path]::Combine($Folder, 'deja.previous.exe')
    for ($number = 2; Test-Path -LiteralPath $path; $number++) {
        $path = [IO.Path]::Combine($Folder, "deja.previous-$number.exe")
    }
    $path
}

# The last step is a rename, so the name never leads to half a program.
function Install-Program([string]$Source, [string]$Program) {
    $folder = [IO.Path]::GetDirectoryName($Program)
    if ([IO.Directory]::Exists($Program)) { throw "$Program is a folder`nhint: move it, or set DEJA_INSTALL_DIR" }
    $staged = Get-AsidePath $folder
    try {
        [void][IO.Directory]::CreateDirectory($folder)
        [IO.File]::Copy($Source, $staged)
    } catch {
        throw "cannot write to $folder`nhint: set DEJA_INSTALL_DIR to a folder of your own"
    }
    try {
        if (-not (Test-Start $staged)) { throw 'this build does not run here, so nothing was installed' }
        if (-not [IO.File]::Exists($Program)) { return [IO.File]::Move($staged, $Program) }
        $isDeja = Test-Deja $Program
        $old = if ($isDeja) { Get-AsidePath $folder } else { Get-PreviousPath $folder }
        try {
            [IO.File]::Replace($staged, $Program, $old)
        } finally {
            # Windows does this in two renames, and does not undo the first if the second fails.
            if (-not [IO.File]::Exists($Program)) { [IO.File]::Move($old, $Program) }
        }
        if (-not $isDeja) { "Another program was named deja; it is kept as $old" }
    } finally {
        Clear-Aside $folder
    }
}

# Whether `deja watch --install` starts this very program at login.
function Test-Service([string]$Program) {
    $file = [IO.Path]::Combine("$env:APPDATA", 'Microsoft/Windows/Start Menu/Programs/Startup/deja-watch.cmd')
    # A batch file doubles each percent sign.
    [IO.File]::Exists($file) -and
        [IO.File]::ReadAllText($file).IndexOf($Program.Replace('%', '%%'), [StringComparison]::OrdinalIgnoreCase) -ge 0
}

function Write-NextStep([string]$Program) {
    if (Test-Service $Program) { 'Run `deja watch --install` to restart its service with this version' }
    $first = Get-Command deja, deja.exe -ErrorAction Ignore | Select-Object -First 1
    if ($first -and $first.Source -eq $Program) { return 'Run `deja` to search your history' }
    if ($first) {
        "Another deja, $($first.Source), is found first on your PATH. To put this one before it:"
    } else {
        'That folder is not on your PATH. To put it there:'
    }
    $entry = [IO.Path]::GetDirectoryName($Program) + [IO.Path]::PathSeparator
    $quoted = [Management.Automation.Language.CodeGeneration]::EscapeSingleQuotedStringContent($entry)
    '', "  `$env:PATH = '$quoted' + `$env:PATH", '', 'Add that line to the file that $PROFILE names to make it last'
}

function Install-Deja([string]$Wanted, [string]$Program) {
    if ($Wanted -notmatch '^(latest|v?[0-9][0-9a-z.+-]*)?$') {
        throw "``$Wanted`` is not a version`nhint: write it like 0.1.0"
    }
    $Wanted = $Wanted -replace '^(v|latest$)'
    $url = Get-ReleaseUrl $Wanted
    $scratch = [IO.Path]::Combine([IO.Path]::GetTempPath(), "deja-$([Guid]::NewGuid())")
    [void][IO.Directory]::CreateDirectory($scratch)
    try {
        $build = Find-Build -Url $url -Wanted $Wanted -Scratch $scratch
        Install-Program -Source (Expand-Build -Url $url -Build $build -Scratch $scratch) -Program $Program
    } finally {
        Remove-Item -LiteralPath $scratch -Recurse -Force -ErrorAction Ignore
    }
    "Installed deja $($build.Version) as $Program"
    Write-NextStep $Program
}

function Uninstall-Deja([string]$Program) {
    $folder = [IO.Path]::GetDirectoryName($Program)
    if (Test-Deja $Program) {
        if (Test-Service $Program) { & $Program watch --uninstall }
        [IO.File]::Move($Program, (Get-AsidePath $folder))
        Clear-Aside $folder
        "Removed $Program"
        $previous = [IO.Path]::Combine($folder, 'deja.previous.exe')
        if ([IO.File]::Exists($previous)) { "The program that it replaced is $previous" }
    } elseif (Test-Path -LiteralPath $Program) {
        throw "$Program is another program, so it was left as it is"
    } else {
        "deja is not installed in $folder"
    }
    $archive = [IO.Path]::Combine((Get-DataFolder), 'archive.sqlite')
    if ([IO.File]::Exists($archive)) {
        "Your archive is kept: $archive", 'It may hold the only copy of sessions that their agents have deleted'
    }
}

if ($Help) { return $usage }
if ($Uninstall -and $Version) { throw '-Uninstall takes no version' }
$program = [IO.Path]::Combine((Get-InstallFolder), 'deja.exe')
if ($Uninstall) { Uninstall-Deja $program } else { Install-Deja -Wanted $Version -Program $program }
} @args
} catch {
    # Under `iex`, `exit` would close the user's window.
    if (-not {}.File) { throw }
    [Console]::Error.WriteLine("error: $($_.Exception.Message)")
    exit 1
}
