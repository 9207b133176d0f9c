//! Resources and the scopes that cover them. They match by structure, never as raw text.

#![allow(clippy::disallowed_methods, reason = "it looks only at links and at what kind of entry a path is")]

use std::{
    io,
    path::{Component, Path, PathBuf},
};

use percent_encoding::percent_decode_str;
use silica_events::{Access, Permission, PermissionType};
use url::Url;

use crate::{Error, Result, text};

/// The scope that covers every resource of its type.
pub const EVERYTHING: &str = "*";
const MAX_LINKS: usize = 40;

/// Parses a permission type from its name or an alias.
pub fn parse_type(name: &str) -> Result<PermissionType> {
    use PermissionType::{Admin, Command, Data, Filesystem, Function, Network, Recipient};
    let lower = name.trim().to_lowercase();
    let all = [Filesystem, Network, Command, Function, Data, Admin, Recipient];
    let wanted = if lower == "network:http" { "network" } else { &lower };
    all.into_iter().find(|known| known.name() == wanted).ok_or_else(|| {
        let known = text::list(all.map(PermissionType::name));
        Error::invalid(format!("`{}` is no permission type; the types are {known}", text::brief(name)))
    })
}

/// Converts a resource or scope to its normal form. A relative path starts at `base`.
pub fn normalise(
    permission_type: PermissionType,
    written: &str,
    access: Option<Access>,
    base: Option<&Path>,
) -> Result<Permission> {
    let written = written.trim();
    let invalid = |should_be: &str| {
        Error::invalid(format!(
            "`{}` is no {permission_type} resource; give {should_be}",
            text::brief(written)
        ))
    };
    if access.is_some() && !matches!(permission_type, PermissionType::Filesystem | PermissionType::Network) {
        return Err(Error::invalid("only a filesystem or network permission has an access"));
    }
    let resource = match permission_type {
        _ if written.is_empty() => return Err(invalid("one, or * for all")),
        _ if written == EVERYTHING => EVERYTHING.to_owned(),
        PermissionType::Filesystem => {
            let path = written
                .strip_suffix("/**")
                .or(written.strip_suffix("/*"))
                .map_or(written, |path| if path.is_empty() { "/" } else { path });
            let path = base.map_or_else(|| PathBuf::from(path), |base| base.join(path));
            if !path.is_absolute() {
                return Err(invalid("an absolute path"));
            }
            return path_permission(
                &resolve_path(&path).map_err(|error| invalid(&format!("a path that resolves ({error})")))?,
                access,
            );
        }
        PermissionType::Network => {
            UrlPattern::parse(written).ok_or_else(|| invalid("a URL, a host or *.host"))?.to_string()
        }
        PermissionType::Command => {
            let words = shlex::split(written).ok_or_else(|| invalid("a command whose quotes are closed"))?;
            shlex::try_join(words.iter().map(String::as_str)).map_err(|_| invalid("a command without NUL"))?
        }
        PermissionType::Function | PermissionType::Data | PermissionType::Admin => written.to_owned(),
        PermissionType::Recipient => recipient(written).resource,
    };
    Ok(Permission { permission_type, resource, access })
}

/// The permission for a recipient. Letter case, a leading `@` or `#`, and the spacing of a number make no
/// difference.
pub fn recipient(written: &str) -> Permission {
    let written = written.trim();
    let mut resource = written.strip_prefix(['@', '#']).unwrap_or(written).to_lowercase();
    let is_spacing = |c: char| " -()".contains(c);
    if resource.chars().filter(char::is_ascii_digit).count() >= 8
        && resource.chars().all(|c| c.is_ascii_alphanumeric() || c == '+' || is_spacing(c))
    {
        resource.retain(|c| !is_spacing(c));
    }
    Permission { permission_type: PermissionType::Recipient, resource, access: None }
}

/// A URL's host as a recipient. Anything else stays as it is.
pub fn as_recipient(target: &Permission) -> Permission {
    match UrlPattern::parse(&target.resource).filter(|_| target.permission_type == PermissionType::Network) {
        Some(url) => recipient(&url.host),
        None => target.clone(),
    }
}

/// Whether a resolved path is a folder.
pub(super) fn is_folder(path: &str) -> bool {
    std::fs::metadata(path).is_ok_and(|found| found.is_dir())
}

/// Whether something is at a resolved path.
pub(super) fn exists(path: &Path) -> bool {
    std::fs::symlink_metadata(path).is_ok()
}

/// The permission for a resolved path.
pub fn path_permission(resolved: &Path, access: Option<Access>) -> Result<Permission> {
    let resource = resolved
        .to_str()
        .ok_or_else(|| Error::invalid(format!("the path {} is not UTF-8", resolved.display())))?;
    Ok(Permission { permission_type: PermissionType::Filesystem, resource: resource.to_owned(), access })
}

/// Resolves an absolute path, following every symbolic link. Unlike `canonicalize`, it also resolves paths
/// that don't exist yet, including the target of a dangling link.
pub fn resolve_path(path: &Path) -> io::Result<PathBuf> {
    let steps =
        |path: &Path| path.components().rev().map(|step| PathBuf::from(step.as_os_str())).collect::<Vec<_>>();
    let (mut resolved, mut remaining, mut links) = (PathBuf::new(), steps(path), 0);
    while let Some(step) = remaining.pop() {
        match step.components().next() {
            Some(Component::ParentDir) => drop(resolved.pop()),
            Some(Component::CurDir) | None => {}
            Some(_) => {
                resolved.push(step);
                // Other errors are ignored: a link that can't be read can't be followed either.
                if let Ok(target) = std::fs::read_link(&resolved) {
                    links += 1;
                    if links > MAX_LINKS {
                        return Err(io::Error::other("its links go round in a circle"));
                    }
                    resolved.pop();
                    remaining.extend(steps(&target));
                }
            }
        }
    }
    Ok(resolved)
}

/// How closely a scope matches a request. A greater value is more specific.
pub type Specificity = [usize; 4];

/// Returns how closely `scope` matches `request`, or `None` if it doesn't cover the request.
pub fn covers(scope: &Permission, request: &Permission) -> Option<Specificity> {
    if scope.permission_type != request.permission_type
        || scope.access.is_some_and(|access| {
            ![request.access, request.access.map(Access::basic)].contains(&Some(access))
        })
    {
        return None;
    }
    let names_access = usize::from(scope.access.is_some());
    if scope.resource == EVERYTHING {
        return Some([0, 0, 0, names_access]);
    }
    let (outer, inner) = (scope.resource.as_str(), request.resource.as_str());
    let depth = match scope.permission_type {
        PermissionType::Filesystem => {
            prefix_length(Path::new(outer).components(), Path::new(inner).components())?
        }
        PermissionType::Network => {
            let [host, depth, named] = UrlPattern::parse(outer)?.covers(&UrlPattern::parse(inner)?)?;
            return Some([host, depth, named, names_access]);
        }
        PermissionType::Recipient => (outer == inner).then_some(1)?,
        PermissionType::Command => prefix_length(shlex::split(outer)?, shlex::split(inner)?)?,
        PermissionType::Function | PermissionType::Data | PermissionType::Admin => {
            prefix_length(outer.split('.'), inner.split('.'))?
        }
    };
    Some([depth, 0, 0, names_access])
}

/// The length of `outer`, if `inner` starts with all of it.
fn prefix_length<T: PartialEq>(
    outer: impl IntoIterator<Item = T>,
    inner: impl IntoIterator<Item = T>,
) -> Option<usize> {
    let mut inner = inner.into_iter();
    outer.into_iter().try_fold(0, |depth, step| (inner.next()? == step).then_some(depth + 1))
}

/// A URL or a host pattern. Without a scheme it matches any scheme, and any port unless it names one.
#[derive(Debug, PartialEq)]
struct UrlPattern {
    scheme: Option<String>,
    /// Whether it matches the subdomains of `host` instead of `host` itself.
    subdomains: bool,
    host: String,
    port: Option<u16>,
    path: String,
}

impl UrlPattern {
    fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) =
            text.split_once("://").map_or((None, text), |(scheme, rest)| (Some(scheme.to_lowercase()), rest));
        let (subdomains, rest) = rest.strip_prefix("*.").map_or((false, rest), |rest| (true, rest));
        let parse = |scheme: &str| Url::parse(&format!("{scheme}://{rest}")).ok();
        let url = parse(scheme.as_deref().unwrap_or("http"))?;
        // The parser drops a scheme's default port, so a bare `host:80` is only seen under another scheme.
        let port = if scheme.is_some() {
            url.port_or_known_default()
        } else {
            url.port().or(parse("https")?.port())
        };
        let host = url.host_str().filter(|host| !host.contains('*'))?.trim_end_matches('.').to_owned();
        Some(Self { scheme, subdomains, host, port, path: url.path().trim_end_matches('/').to_owned() })
    }

    fn segments(&self) -> Vec<Vec<u8>> {
        let decoded: Vec<u8> = percent_decode_str(&self.path).collect();
        decoded
            .split(|byte| matches!(byte, b'/' | b'\\'))
            .filter(|step| !step.is_empty())
            .map(<[u8]>::to_vec)
            .collect()
    }

    fn covers(&self, other: &Self) -> Option<[usize; 3]> {
        let labels = prefix_length(self.host.rsplit('.'), other.host.rsplit('.'))?;
        let host_fits = if self.subdomains {
            other.subdomains || self.host != other.host
        } else {
            !other.subdomains && self.host == other.host
        };
        let scheme_fits = self.scheme.is_none() || self.scheme == other.scheme;
        let port_fits = self.port.is_none() || self.port == other.port;
        let inner = other.segments();
        // `..` can only be left here behind an encoded slash, and a server may or may not follow it.
        let has_parent_segment = inner.iter().any(|step| step == b"..");
        let depth =
            prefix_length(self.segments(), inner).filter(|&depth| depth == 0 || !has_parent_segment)?;
        let named = usize::from(self.scheme.is_some()) + usize::from(self.port.is_some());
        (host_fits && scheme_fits && port_fits).then_some([
            2 * labels + if self.subdomains { 1 } else { 2 },
            depth,
            named,
        ])
    }
}

impl std::fmt::Display for UrlPattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let is_default_port = matches!(
            (self.scheme.as_deref(), self.port),
            (Some("http" | "ws"), Some(80)) | (Some("https" | "wss"), Some(443))
        );
        self.scheme.iter().try_for_each(|scheme| write!(f, "{scheme}://"))?;
        write!(f, "{}{}", if self.subdomains { "*." } else { "" }, self.host)?;
        self.port.iter().filter(|_| !is_default_port).try_for_each(|port| write!(f, ":{port}"))?;
        f.write_str(&self.path)
    }
}

#[cfg(test)]
mod tests {
    use PermissionType::*;

    use super::*;

    fn fit(permission_type: PermissionType, scope: &str, request: &str) -> Option<Specificity> {
        let normal = |text| normalise(permission_type, text, None, None).unwrap();
        covers(&normal(scope), &normal(request))
    }

    #[test]
    fn scopes_cover_by_structure() {
        for (permission_type, scope, request, covered) in [
            (Filesystem, "/t/a/", "/t/a/f", true),
            (Filesystem, "/t/a/*", "/t/a/f", true),
            (Filesystem, "/t/a", "/t/a-b/f", false),
            (Filesystem, "/t/a", "/t/a/../b/f", false),
            (Network, "example.com", "https://EXAMPLE.com.:8443/a?b", true),
            (Network, "example.com", "https://example.com.evil.test/", false),
            (Network, "example.com", "https://example.com@evil.test/", false),
            (Network, "example.com", "https://www.example.com/", false),
            (Network, "*.example.com", "https://www.example.com/", true),
            (Network, "*.example.com", "https://example.com/", false),
            (Network, "example.com:80", "https://example.com/", false),
            (Network, "https://example.com", "http://example.com/", false),
            (Network, "https://example.com", "https://example.com:8443/", false),
            (Network, "https://example.com/api", "https://example.com/%61pi/x", true),
            (Network, "https://example.com/api", "https://example.com/apix", false),
            (Network, "https://example.com/api", "https://example.com/api/..%2Fadmin", false),
            (Command, "git status", "git  status -s", true),
            (Command, "touch", "env touch x", false),
            (Command, "touch", "touchy", false),
            (Command, "sh -c 'echo a'", "sh -c 'echo a; echo b'", false),
            (Function, "pay", "pay.send", true),
            (Function, "pay", "payroll", false),
            (Function, "*", "anything", true),
        ] {
            assert_eq!(fit(permission_type, scope, request).is_some(), covered, "{scope} over {request}");
        }
    }

    #[test]
    fn narrower_scopes_are_more_specific() {
        let scopes =
            ["*", "*.example.com", "api.example.com", "https://api.example.com", "api.example.com/v1"];
        let fits = scopes.map(|scope| fit(Network, scope, "https://api.example.com/v1/x").unwrap());
        assert!(fits.is_sorted_by(|a, b| a < b), "{fits:?}");
    }

    #[test]
    fn links_are_followed_even_where_they_dangle() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("in")).unwrap();
        std::os::unix::fs::symlink("../out/new", root.join("in/dangling")).unwrap();
        std::os::unix::fs::symlink("circle", root.join("circle")).unwrap();
        assert_eq!(resolve_path(&root.join("in/missing/../dangling/./f")).unwrap(), root.join("out/new/f"));
        assert!(resolve_path(&root.join("circle")).is_err());
    }
}
