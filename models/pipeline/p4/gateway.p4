// Answers ARP and neighbour solicitation for every address of the leaf's own
// prefixes. Any free address therefore serves as the hosts' gateway, and two
// hosts on one leaf reach each other through it.
#ifndef WEFT_GATEWAY_P4
#define WEFT_GATEWAY_P4

#include "parser.p4"

const bit<32> ND_ROUTER_SOLICITED_OVERRIDE = 0xe0000000;
const bit<8>  ND_OPTION_TARGET_MAC = 2;

control WeftGateway(inout weft_headers_t hdr, inout weft_metadata_t meta,
                    inout standard_metadata_t std) {
    bit<128> target = 0;

    @name(".weft_answer") action answer() {
        hdr.ethernet.dst = hdr.ethernet.src;
        hdr.ethernet.src = meta.gateway_mac;
        std.egress_spec = std.ingress_port;
    }

    @name(".weft_gateway") table gateway {
        key = { target: lpm @name("target"); }
        actions = { answer; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 1024;
    }

    apply {
        mark_to_drop(std);

        // A host that checks or announces its own address gets no answer, or
        // it would take that address for a duplicate.
        bool asked = false;
        if (hdr.arp.isValid()) {
            target = IPV4_MAPPED ++ hdr.arp.target_ip;
            asked = hdr.arp.operation == ARP_REQUEST && hdr.arp.protocol_type == ETHER_IPV4 &&
                    hdr.arp.sender_ip != 0 && hdr.arp.sender_ip != hdr.arp.target_ip;
        } else {
            target = hdr.nd.target;
            asked = hdr.ipv6.hop_limit == 255 && hdr.ipv6.src != 0 && hdr.ipv6.src != hdr.nd.target;
        }
        if (!asked) {
            return;
        }
        if (gateway.apply().miss) {
            return;
        }

        if (hdr.arp.isValid()) {
            hdr.arp.operation  = ARP_REPLY;
            hdr.arp.target_mac = hdr.arp.sender_mac;
            hdr.arp.target_ip  = hdr.arp.sender_ip;
            hdr.arp.sender_mac = meta.gateway_mac;
            hdr.arp.sender_ip  = target[31:0];
        } else {
            hdr.ipv6.dst = hdr.ipv6.src;
            hdr.ipv6.src = target;
            hdr.ipv6.payload_length = 32;
            hdr.nd.icmp_type = ND_ADVERTISEMENT;
            hdr.nd.flags = ND_ROUTER_SOLICITED_OVERRIDE;
            hdr.nd_option = { ND_OPTION_TARGET_MAC, 1, meta.gateway_mac };
        }
    }
}

#endif
