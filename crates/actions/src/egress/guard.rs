//! Which addresses an action may reach.

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const fn v4([a, b, c, d]: [u8; 4], prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, d), prefix)
}

const fn v6([a, b, c]: [u16; 3], prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, c, 0, 0, 0, 0, 0), prefix)
}

const SPECIAL_V4: [Ipv4Net; 19] = [
    v4([0, 0, 0, 0], 8),        // this network
    v4([10, 0, 0, 0], 8),       // private
    v4([100, 64, 0, 0], 10),    // carrier-grade NAT
    v4([127, 0, 0, 0], 8),      // loopback
    v4([168, 63, 129, 16], 32), // Azure's host agent, private in all but its number
    v4([169, 254, 0, 0], 16),   // link-local, with clouds' metadata services
    v4([172, 16, 0, 0], 12),    // private
    v4([192, 0, 0, 0], 24),     // protocol assignments
    v4([192, 0, 2, 0], 24),     // documentation
    v4([192, 31, 196, 0], 24),  // AS112
    v4([192, 52, 193, 0], 24),  // multicast tunnels
    v4([192, 88, 99, 0], 24),   // 6to4 relays
    v4([192, 168, 0, 0], 16),   // private
    v4([192, 175, 48, 0], 24),  // AS112
    v4([198, 18, 0, 0], 15),    // benchmarking
    v4([198, 51, 100, 0], 24),  // documentation
    v4([203, 0, 113, 0], 24),   // documentation
    v4([224, 0, 0, 0], 4),      // multicast
    v4([240, 0, 0, 0], 4),      // reserved, and broadcast
];

/// Loopback, link-local, unique-local, multicast and most other special ranges lie outside it.
const GLOBAL_UNICAST: Ipv6Net = v6([0x2000, 0, 0], 3);

const SPECIAL_GLOBAL_UNICAST: [Ipv6Net; 4] = [
    v6([0x2001, 0, 0], 23),         // protocol assignments, with Teredo
    v6([0x2001, 0xdb8, 0], 32),     // documentation
    v6([0x2620, 0x4f, 0x8000], 48), // AS112
    v6([0x3fff, 0, 0], 20),         // documentation
];

const NAT64: Ipv6Net = v6([0x64, 0xff9b, 0], 96);
const SIX_TO_FOUR: Ipv6Net = v6([0x2002, 0, 0], 16);

pub struct Guard {
    allowed: Vec<IpNet>,
}

impl Guard {
    pub fn new(allowed: Vec<IpNet>) -> Self {
        Self { allowed }
    }

    pub fn permits(&self, address: IpAddr) -> bool {
        // The kernel takes `::ffff:a.b.c.d` to `a.b.c.d`, so only IPv4 ranges may speak for it.
        let address = address.to_canonical();
        let is_public = match address {
            IpAddr::V4(address) => is_public_v4(address),
            IpAddr::V6(address) => is_public_v6(address),
        };
        is_public || self.allowed.iter().any(|range| range.contains(&address))
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    !SPECIAL_V4.iter().any(|range| range.contains(&address))
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    // A gateway delivers these two to the IPv4 address inside them.
    if NAT64.contains(&address) {
        is_public_v4(Ipv4Addr::from_bits(address.to_bits() as u32))
    } else if SIX_TO_FOUR.contains(&address) {
        is_public_v4(Ipv4Addr::from_bits((address.to_bits() >> 80) as u32))
    } else {
        GLOBAL_UNICAST.contains(&address) && !SPECIAL_GLOBAL_UNICAST.iter().any(|range| range.contains(&address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn expect(allowed: &str, permitted: bool, addresses: &str) {
        let guard = Guard::new(allowed.split_whitespace().map(|range| range.parse().unwrap()).collect());
        for address in addresses.split_whitespace() {
            assert_eq!(guard.permits(address.parse().unwrap()), permitted, "{address}");
        }
    }

    #[test]
    fn special_ranges_are_refused_from_end_to_end() {
        let v4 = "0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.255.255.255
            168.63.129.16 169.254.0.0 169.254.255.255 172.16.0.0 172.31.255.255 192.0.0.192 192.0.2.1 192.31.196.1
            192.52.193.1 192.88.99.1 192.168.0.0 192.168.255.255 192.175.48.1 198.18.0.0 198.19.255.255 198.51.100.1
            203.0.113.1 224.0.0.1 239.255.255.255 240.0.0.0 255.255.255.255";
        let v6 = ":: ::1 100::1 64:ff9b:1::808:808 2001::1 2001:1ff:ffff::1 2001:db8::1 2620:4f:8000::1 3fff:fff::1
            5f00::1 fc00::1 fdff::1 fe80::1 fec0::1 ff02::1";
        expect("", false, v4);
        expect("", false, v6);
    }

    #[test]
    fn their_neighbours_are_public() {
        let addresses = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0
            169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 192.167.255.255 192.169.0.0
            198.17.255.255 198.20.0.0 223.255.255.255 2001:200::1 2001:db9::1 2003::1 2a00::1";
        expect("", true, addresses);
    }

    #[test]
    fn an_ipv4_address_inside_an_ipv6_one_decides() {
        expect("", false, "::ffff:127.0.0.1 ::10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 2002:c0a8:1::b00:1");
        expect("", true, "::ffff:11.0.0.1 64:ff9b::11.0.0.1 2002:b00:1::a00:1");
    }

    #[test]
    fn an_allowed_range_opens_only_itself() {
        expect("10.1.0.0/16 fd00::/8", true, "10.1.2.3 ::ffff:10.1.2.3 fd12::1 11.0.0.1");
        expect("10.1.0.0/16 fd00::/8", false, "10.2.0.0 127.0.0.1 fc00::1");
        expect("::/0", false, "::ffff:127.0.0.1");
    }
}
