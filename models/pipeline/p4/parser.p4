// Parsing, checksums and deparsing.
#ifndef WEFT_PARSER_P4
#define WEFT_PARSER_P4

#include "headers.p4"

const bit<96> IPV4_MAPPED = 0xffff;  // RFC 4291, section 2.5.5.2
const bit<25> PRESENT = 1 << 24;

parser WeftParser(packet_in packet, out weft_headers_t hdr,
                  inout weft_metadata_t meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.ether_type) {
            ETHER_ARP:  arp;
            ETHER_IPV4: ipv4;
            ETHER_IPV6: ipv6;
            default:    accept;
        }
    }

    state arp {
        packet.extract(hdr.arp);
        transition accept;
    }

    // Only a datagram's first fragment has ports, so all of its fragments are
    // hashed without them and stay on one path.
    state ipv4 {
        packet.extract(hdr.ipv4);
        meta.src      = IPV4_MAPPED ++ hdr.ipv4.src;
        meta.dst      = IPV4_MAPPED ++ hdr.ipv4.dst;
        meta.protocol = hdr.ipv4.protocol;
        meta.dscp     = hdr.ipv4.dscp;
        meta.ttl      = hdr.ipv4.ttl;
        transition select(hdr.ipv4.more_fragments, hdr.ipv4.fragment_offset, hdr.ipv4.protocol) {
            (0, 0, IP_TCP): ports;
            (0, 0, IP_UDP): ports;
            default:        accept;
        }
    }

    state ipv6 {
        packet.extract(hdr.ipv6);
        meta.src      = hdr.ipv6.src;
        meta.dst      = hdr.ipv6.dst;
        meta.protocol = hdr.ipv6.next_header;
        meta.dscp     = hdr.ipv6.dscp;
        meta.ttl      = hdr.ipv6.hop_limit;
        transition select(hdr.ipv6.next_header) {
            IP_TCP:    ports;
            IP_UDP:    ports;
            IP_ICMPV6: icmpv6;
            default:   accept;
        }
    }

    state ports {
        packet.extract(hdr.ports);
        meta.src_port = hdr.ports.src;
        meta.dst_port = hdr.ports.dst;
        transition select(meta.protocol, hdr.ports.dst) {
            (IP_UDP, UDP_ROCE):        roce;
            (IP_UDP, UDP_VXLAN):       vxlan;
            (IP_UDP, UDP_VXLAN_LINUX): vxlan;
            default:                   accept;
        }
    }

    state roce {
        meta.past_ports = true;
        meta.roce = true;
        packet.extract(hdr.udp_rest);
        packet.extract(hdr.bth);
        meta.opcode = hdr.bth.opcode;
        meta.queue_pair = PRESENT | (bit<25>) hdr.bth.queue_pair;
        transition select(hdr.bth.opcode) {
            BTH_UD_SEND_ONLY: datagram;
            default:          accept;
        }
    }

    state datagram {
        packet.extract(hdr.deth);
        meta.magic = packet.lookahead<bit<32>>();
        transition accept;
    }

    state vxlan {
        meta.past_ports = true;
        packet.extract(hdr.udp_rest);
        packet.extract(hdr.vxlan);
        meta.vni = PRESENT | (bit<25>) hdr.vxlan.vni;
        packet.extract(hdr.inner_ethernet);
        transition select(hdr.inner_ethernet.ether_type) {
            ETHER_IPV4: inner_ipv4;
            ETHER_IPV6: inner_ipv6;
            default:    accept;
        }
    }

    state inner_ipv4 {
        packet.extract(hdr.inner_ipv4);
        meta.inner_src      = IPV4_MAPPED ++ hdr.inner_ipv4.src;
        meta.inner_dst      = IPV4_MAPPED ++ hdr.inner_ipv4.dst;
        meta.inner_protocol = hdr.inner_ipv4.protocol;
        transition select(hdr.inner_ipv4.ihl, hdr.inner_ipv4.more_fragments,
                          hdr.inner_ipv4.fragment_offset, hdr.inner_ipv4.protocol) {
            (5, 0, 0, IP_TCP): inner_ports;
            (5, 0, 0, IP_UDP): inner_ports;
            default:           accept;
        }
    }

    state inner_ipv6 {
        packet.extract(hdr.inner_ipv6);
        meta.inner_src      = hdr.inner_ipv6.src;
        meta.inner_dst      = hdr.inner_ipv6.dst;
        meta.inner_protocol = hdr.inner_ipv6.next_header;
        transition select(hdr.inner_ipv6.next_header) {
            IP_TCP:  inner_ports;
            IP_UDP:  inner_ports;
            default: accept;
        }
    }

    state inner_ports {
        packet.extract(hdr.inner_ports);
        meta.inner_src_port = hdr.inner_ports.src;
        meta.inner_dst_port = hdr.inner_ports.dst;
        transition accept;
    }

    // A solicitation comes bare, or with the sender's link-layer address.
    state icmpv6 {
        transition select(packet.lookahead<bit<8>>(), hdr.ipv6.payload_length) {
            (ND_SOLICITATION, 24): solicitation;
            (ND_SOLICITATION, 32): solicitation_with_option;
            default:               accept;
        }
    }

    state solicitation {
        packet.extract(hdr.nd);
        transition accept;
    }

    state solicitation_with_option {
        packet.extract(hdr.nd);
        packet.extract(hdr.nd_option);
        transition accept;
    }
}

#define WEFT_IPV4_CHECKSUM_FIELDS {                                           \
    hdr.ipv4.version, hdr.ipv4.ihl, hdr.ipv4.dscp, hdr.ipv4.ecn,              \
    hdr.ipv4.total_length, hdr.ipv4.identification, hdr.ipv4.flags,           \
    hdr.ipv4.more_fragments, hdr.ipv4.fragment_offset, hdr.ipv4.ttl,          \
    hdr.ipv4.protocol, hdr.ipv4.src, hdr.ipv4.dst }

control WeftVerifyChecksum(inout weft_headers_t hdr, inout weft_metadata_t meta) {
    apply {
        verify_checksum(hdr.ipv4.isValid(), WEFT_IPV4_CHECKSUM_FIELDS,
                        hdr.ipv4.checksum, HashAlgorithm.csum16);
    }
}

control WeftComputeChecksum(inout weft_headers_t hdr, inout weft_metadata_t meta) {
    apply {
        update_checksum(hdr.ipv4.isValid(), WEFT_IPV4_CHECKSUM_FIELDS,
                        hdr.ipv4.checksum, HashAlgorithm.csum16);
        update_checksum(hdr.nd_option.isValid(), {
            hdr.ipv6.src, hdr.ipv6.dst, hdr.ipv6.payload_length, 8w0, hdr.ipv6.next_header,
            hdr.nd.icmp_type, hdr.nd.code, hdr.nd.flags, hdr.nd.target,
            hdr.nd_option.option_type, hdr.nd_option.length, hdr.nd_option.mac
        }, hdr.nd.checksum, HashAlgorithm.csum16);
    }
}

control WeftDeparser(packet_out packet, in weft_headers_t hdr) {
    apply {
        packet.emit(hdr);
    }
}

#endif
