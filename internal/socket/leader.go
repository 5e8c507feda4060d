package socket

import (
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Domain is that of the google.rpc.ErrorInfo details in Weft's errors.
const Domain = "weft"

const (
	notLeader = "NOT_LEADER"
	leaderKey = "leader"
)

// NotLeader is a standby's answer to every call. leader is the address at which the
// leader takes such calls, or empty if there is none just now.
func NotLeader(leader string) error {
	if leader == "" {
		return standby("this controller is a standby, and knows of no leader", "")
	}
	return standby("this controller is a standby; the leader is at "+leader, leader)
}

// NoElection is NotLeader from a standby that knows why none can lead.
func NoElection(cause string) error {
	return standby("this controller is a standby, and no leader can be elected: "+cause, "")
}

func standby(text, leader string) error {
	refusal := status.New(codes.Unavailable, text)
	if detailed, err := refusal.WithDetails(&errdetails.ErrorInfo{Domain: Domain, Reason: notLeader, Metadata: map[string]string{leaderKey: leader}}); err == nil {
		refusal = detailed
	}
	return refusal.Err()
}

// LeaderIn reports whether an error is a standby's, and the address that it gave.
func LeaderIn(err error) (leader string, standby bool) {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetDomain() == Domain && info.GetReason() == notLeader {
			return info.GetMetadata()[leaderKey], true
		}
	}
	return "", false
}

// MayFollow reports whether a standby's hint may be dialled as the standby was. It keeps what
// was said in plaintext on this machine from going onto the network, and another machine's
// "localhost" from being taken for this one's.
func MayFollow(standby, hint string, secure bool) bool {
	return Check(hint) == nil && (IsLocal(standby) == IsLocal(hint) || secure && IsLocal(standby))
}
