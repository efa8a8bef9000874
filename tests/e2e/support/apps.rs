use super::guest::Guest;

/// Installs an app whose code only it can read, and returns the line that starts one of its processes.
pub fn install_app(guest: &Guest, package: &str, uid: u32, suffix: &str) -> String {
    let folder = format!("/data/user/0/{package}");
    guest.there(&format!(
        "mkdir -p {folder}; chmod 755 /data/user /data/user/0; cp /data/local/tmp/stacks {folder}/{package}{suffix}
         chown -R {uid}:{uid} {folder}; chmod 700 {folder}"
    ));
    format!("zygote {uid} {folder}/{package}{suffix} chain 100000")
}
