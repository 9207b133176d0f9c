//! The address that a URL leads to, and whether it lies in a private network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use silica_events::{BeingId, DecisionInputs, Permission, PermissionType};
use url::{Host, Url};

use super::covering;
use crate::{Core, Result};

/// The IP address that a request for a URL goes to.
pub(super) struct Dialled {
    /// The request, with the address in place of its host.
    pub request: Permission,
    pub is_private: bool,
    /// Whether the URL's host is an IP address or `localhost`, so that the user can see where it leads.
    pub is_literal: bool,
}

impl Dialled {
    /// Returns `None` if the request is not for a URL, or its host name has not been resolved.
    pub fn of(inputs: &DecisionInputs) -> Option<Self> {
        let resource = Some(&inputs.request.resource)
            .filter(|_| inputs.request.permission_type == PermissionType::Network)?;
        let with_scheme =
            if resource.contains("://") { resource.clone() } else { format!("http://{resource}") };
        // A masked secret can make a host unparsable, and the address must still be checked.
        let mut url = Url::parse(&with_scheme).or_else(|_| Url::parse("http://unreadable")).ok()?;
        let literal = match url.host()? {
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
            Host::Domain(name) => {
                (name.trim_end_matches('.') == "localhost").then_some(Ipv4Addr::LOCALHOST.into())
            }
        };
        let address = plain(inputs.address.or(literal)?);
        url.set_ip_host(address).ok()?;
        Some(Self {
            request: Permission { resource: url.into(), ..inputs.request.clone() },
            is_private: is_private(address),
            is_literal: literal.is_some(),
        })
    }
}

/// Adds the host's resolved address to `inputs`, with the rules and remembered answers that cover it.
pub fn add(
    core: &Core,
    being: BeingId,
    inputs: DecisionInputs,
    address: Option<IpAddr>,
) -> Result<DecisionInputs> {
    let mut inputs = DecisionInputs { address, ..inputs };
    if let Some(Dialled { request, .. }) = Dialled::of(&inputs) {
        covering(core, being, &request, None)?.add_to(&mut inputs);
    }
    Ok(inputs)
}

/// Whether a scope names one host, without a wildcard.
pub(super) fn names_a_host(scope: &Permission) -> bool {
    !scope.resource.split_once("://").map_or(scope.resource.as_str(), |(_, rest)| rest).starts_with('*')
}

/// Returns the IPv4 address that is embedded in an IPv6 one (mapped, translated, compatible, NAT64 or 6to4),
/// or else the address itself.
pub fn plain(address: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = address else { return address };
    let embedded = |high: u16, low: u16| Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into();
    match v6.segments() {
        _ if v6 == Ipv6Addr::LOCALHOST || v6 == Ipv6Addr::UNSPECIFIED => address,
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0, 0, 0, 0, 0xffff, 0, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => embedded(high, low),
        _ => address,
    }
}

/// Whether an address is anything but a host on the public internet. This must never change, because audits
/// repeat recorded decisions.
pub fn is_private(address: IpAddr) -> bool {
    match plain(address) {
        IpAddr::V4(v4) => matches!(
            v4.octets(),
            [0 | 10 | 127 | 224..=255, ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0 | 2, _]
                | [198, 18 | 19, ..]
                | [198, 51, 100, _]
                | [203, 0, 113, _]
        ),
        // All public addresses are in 2000::/3; of those, Teredo's and the documentation's are not hosts.
        IpAddr::V6(v6) => {
            matches!(v6.segments(), [0..=0x1fff | 0x3fff..=0xffff, ..] | [0x2001, 0..0x200 | 0xdb8, ..])
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_addresses_are_known_in_every_disguise() {
        let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.0.1 172.31.255.255 192.168.0.1 198.19.0.1 \
            224.0.0.1 255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 \
            64:ff9b:1::1 2002:a00:1:: 2001::1 fc00::1 fd12::1 fe80::1 fec0::1 ff02::1";
        let public = "1.1.1.1 100.63.0.1 100.128.0.1 172.15.0.1 172.32.0.1 223.1.1.1 ::ffff:1.1.1.1 \
            64:ff9b::1.1.1.1 2002:101:101:: 2001:4860::1 2606:4700::1";
        for (addresses, expected) in [(private, true), (public, false)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_private(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}
