package trace

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/testbed"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

const (
	countedFlows  = 8
	countedRate   = 2500 // packets a second, in each
	countedPort   = 7777
	countedLosses = 50
	colourChanges = 20

	// tagged starts the source MAC of a packet that a trace has taken.
	tagged = 0x06
)

type crossing struct {
	link   models.Link
	period int
}

type crossed struct{ sent, received uint64 }

// A census counts the coloured packets on the wires. Each flow's period is the number of
// times that its colour has changed there.
type census struct {
	mask   uint8
	trunks []models.Link

	mu      sync.Mutex
	periods map[flowOnLink]int
	counts  map[crossing]crossed
}

type flowOnLink struct {
	flow models.Flow
	link models.Link
}

func counted(data []byte) (frame.Packet, bool) {
	packet, err := frame.Decode(data)
	return packet, err == nil && packet.SrcMAC[0] == tagged && packet.Flow.Dst.Port() == countedPort
}

func (c *census) see(link models.Link, data []byte, lost bool) {
	packet, ours := counted(data)
	if !ours {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	at := flowOnLink{packet.Flow, link}
	if odd := packet.DSCP&c.mask != 0; odd != (c.periods[at]%2 == 1) {
		c.periods[at]++
	}
	key := crossing{link, 1 + c.periods[at]}
	count := c.counts[key]
	if count.sent++; !lost {
		count.received++
	}
	c.counts[key] = count
}

// busy returns the links that have carried some.
func (c *census) busy() []models.Link {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.trunks), func(link models.Link) bool { return c.counts[crossing{link, 1}].sent == 0 })
}

func (f *Figures) measureCounts(ctx context.Context, options Options) error {
	bed, err := start(ctx, options.Lab, "counted")
	if err != nil {
		return err
	}
	return errors.Join(f.count(ctx, bed, options), bed.Close())
}

func (f *Figures) count(ctx context.Context, bed *testbed.Testbed, options Options) error {
	lasts := time.Duration(options.Packets) * time.Second / (countedFlows * countedRate)
	bed.Config.Trace.Period = max(lasts/(colourChanges+1), 200*time.Millisecond)
	truth := &census{mask: bed.Config.Trace.PeriodMask, trunks: bed.Fabric.Trunks(), periods: map[flowOnLink]int{}, counts: map[crossing]crossed{}}
	d := newDealer(bed.Fabric, &bed.Config, options.Lab.Seed)
	if err := errors.Join(serve(ctx, bed), bed.TapWires(truth.see)); err != nil {
		return err
	}

	flowing, stop := context.WithCancel(ctx)
	var traffic errgroup.Group
	for i := range uint16(countedFlows) {
		drawn, _, _ := d.ends(firstPort + i)
		stream := lab.Stream{Flow: models.Flow{Src: drawn.Flow.Src, Dst: netip.AddrPortFrom(drawn.Flow.Dst.Addr(), countedPort)}, DSCP: 26, Rate: countedRate}
		traffic.Go(func() error {
			_, err := bed.Stream(flowing, stream)
			return err
		})
	}
	harmed := make(chan struct{})
	traffic.Go(func() error {
		defer close(harmed)
		return harass(flowing, bed, truth, d, lasts)
	})
	said, err := f.listen(ctx, bed, uint64(options.Packets), harmed)
	if stop(); errors.Join(err, traffic.Wait()) != nil {
		return errors.Join(err, traffic.Wait())
	}

	truth.mu.Lock()
	defer truth.mu.Unlock()
	all := maps.Clone(truth.counts)
	maps.Copy(all, said)
	apart := func(a, b uint64) uint64 { return max(a, b) - min(a, b) }
	for at := range all {
		if actual := truth.counts[at]; slices.Contains(truth.trunks, at.link) {
			f.CountError += apart(actual.sent, said[at].sent) + apart(actual.received, said[at].received)
			f.CountedLosses += actual.sent - actual.received
		}
	}
	return nil
}

// harass loses single packets, on random links and at random moments.
func harass(ctx context.Context, bed *testbed.Testbed, truth *census, d *dealer, within time.Duration) error {
	const leastGap = 5 * time.Millisecond
	for lost := 0; lost < countedLosses && lab.Sleep(ctx, leastGap+time.Duration(d.Int64N(1+int64(2*within/countedLosses)))) == nil; {
		if busy := truth.busy(); len(busy) > 0 {
			if err := bed.LoseNext(busy[d.IntN(len(busy))], 1, func(data []byte) bool { _, ours := counted(data); return ours }); err != nil {
				return err
			}
			lost++
		}
	}
	return nil
}

// listen counts until there have been packets, colour changes and losses enough.
func (f *Figures) listen(ctx context.Context, bed *testbed.Testbed, packets uint64, harmed <-chan struct{}) (map[crossing]crossed, error) {
	said, enough := map[crossing]crossed{}, make(chan struct{})
	stop := sync.OnceFunc(func() { close(enough) })
	task := &weftv1.TraceTask{Mode: string(models.TraceCount), Duration: durationpb.New(time.Hour), Filter: filterOf(models.Filter{Match: models.Match{DstPort: countedPort}})}
	_, err := bed.API.Trace(ctx, task, enough, func(response *weftv1.TraceResponse) error {
		period := response.GetPeriod()
		if period == nil {
			return nil
		}
		for _, link := range period.GetLinks() {
			said[crossing{linkOf(link.GetFrom(), link.GetTo()), int(period.GetNumber())}] = crossed{link.GetSent(), link.GetReceived()}
		}
		f.Counted, f.ColourChanges = f.Counted+period.GetEntered(), int(period.GetNumber())-1
		select {
		case <-harmed:
			if f.Counted >= packets && f.ColourChanges >= colourChanges {
				stop()
			}
		default:
		}
		return nil
	})
	return said, err
}
