package sim

import (
	"math"
	"slices"
	"time"

	"github.com/weft-sdn/weft/internal/probe"
	"github.com/weft-sdn/weft/models"
)

const (
	// copyBytes is the payload that a copy of an IPv4 probe has room for.
	copyBytes = 150

	// meterDepth is how far a switch's copies may run ahead of its meter's rate.
	meterDepth = 100 * time.Millisecond
)

// A journey is one probe on its way.
type journey struct {
	*lane
	sent  time.Duration
	large bool
	// flipped is one more than the byte that has been changed.
	flipped int
	payload []byte
}

// send takes one probe along its lane's path.
func (f *Fabric) send(l *lane, sent time.Duration) {
	j := journey{lane: l, sent: sent, large: l.Large != 0 && probe.IsLarge(l.seq)}
	unlucky := -1
	if l.untilLoss == 0 {
		unlucky = f.rand.IntN(len(l.path))
		f.drawLoss(l)
	} else {
		l.untilLoss--
	}
	if arrives := f.travel(&j, unlucky); arrives && j.flipped == 0 {
		l.arrived++
	} else {
		l.lost = append(l.lost, lostProbe{Loss: models.Loss{Seq: l.seq, Changed: arrives}, sent: sent})
	}
	l.seq++
}

func (f *Fabric) travel(j *journey, unlucky int) (arrives bool) {
	for i, h := range j.path {
		if f.happens(h.fault.Congest) {
			h.drops++
			return false
		}
		if i > 0 {
			f.mirror(j, i, j.path[i-1].Reverse, probe.HopLimit-i)
		}
		if h.fault.Loop {
			for ttl := probe.HopLimit - i - 1; ttl >= 0; ttl-- {
				f.mirror(j, i, h.Link, ttl)
			}
			return false
		}
		if f.happens(h.fault.Corrupt) {
			h.errors++
			return false
		}
		if i == unlucky || h.down || j.impaired && (f.strikes(j, &h.fault) || f.strikes(j, &h.To.fault)) {
			return false
		}
	}
	return j.arrives()
}

func (f *Fabric) happens(share models.Share) bool {
	return share > 0 && f.rand.Float64() < float64(share)
}

// strikes reports whether a fault loses the probe. It may change it instead.
func (f *Fabric) strikes(j *journey, fault *Fault) bool {
	if f.happens(fault.Flip) {
		size := probe.Small
		if j.large {
			size = int(j.Large)
		}
		j.flipped, j.payload = 1+f.rand.IntN(size), nil
	}
	return f.happens(fault.Loss) || fault.Large && j.large || fault.Prefix.Contains(j.Flow.Dst.Addr()) ||
		float64(mix(j.hash+1)) < float64(fault.Flows)*math.MaxUint64
}

// mirror has the switch before a hop copy a coloured probe that came in by a port,
// and leaves with a TTL. If that is zero, it is dropped.
func (f *Fabric) mirror(j *journey, i int, in *Link, ttl int) {
	if !j.Coloured {
		return
	}
	out, rate := j.path[i], float64(f.config.Controller.MirrorRate)
	sw, now := out.From, f.now.Seconds()
	if sw.copies, sw.metered = min(sw.copies+(now-sw.metered)*rate, meterDepth.Seconds()*rate), now; sw.copies < 1 {
		f.usage.Metered++
		return
	}
	sw.copies--
	if f.usage.Copies++; f.happens(f.config.LostCopies) {
		return
	}

	if j.payload == nil {
		size := probe.Small
		if j.large {
			size = copyBytes
		}
		j.payload = probe.Probe{Lane: j.ID, Seq: j.seq, Sent: epoch.Add(j.sent)}.Fill(slices.Grow([]byte(nil), size), size)
		if j.flipped > 0 && j.flipped <= size {
			j.payload[j.flipped-1] ^= 1
		}
	}
	c := models.Copy{Switch: sw.Name, Stage: models.StageEgress, In: in.number, Out: out.number, Rule: out.rule, HopLimit: uint8(ttl), Flow: j.Flow, Payload: j.payload}
	if ttl == 0 {
		c.Stage, c.Drop, c.HopLimit = models.StageIngress, models.DropTTLExpired, 1
	}
	f.events = append(f.events, c)
}
