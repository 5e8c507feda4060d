package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/client"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// A remediation program can open a ticket for each new incident.
func ExampleClient_Watch() {
	weft, err := client.New("127.0.0.1:9600")
	if err != nil {
		log.Print(err)
		return
	}
	defer weft.Close()

	events, err := weft.Watch(context.Background())
	if err != nil {
		log.Print(err)
		return
	}
	for event, err := range events {
		if err != nil {
			log.Print(err)
		} else if incident := event.GetIncident(); event.GetKind() == "incident-opened" {
			fmt.Println("inspect", incident.GetFrom().GetNode(), incident.GetFrom().GetPort())
		}
	}
}

// A remediation program takes on each lossy cable, drains it, has it reseated, and
// gives it back.
func Example_remediation() {
	ctx := context.Background()
	weft, err := client.NewGroup([]string{"127.0.0.1:9600", "127.0.0.2:9600", "127.0.0.3:9600"})
	if err != nil {
		log.Print(err)
		return
	}
	defer weft.Close()

	// This starts at the oldest event that is kept. A program that stores the Seq of
	// each one that it has handled can go on after that instead.
	events, err := weft.Events(ctx, &weftv1.WatchEventsRequest{After: new(uint64(0))})
	if err != nil {
		log.Print(err)
		return
	}
	for event, err := range events {
		switch incident := event.GetIncident(); {
		case err != nil:
			log.Print(err)
		case event.GetMissed() != nil:
			log.Print(event.GetText(), "; look through weft.Incidents")
		case event.GetKind() == "incident-opened" && incident.GetKind() == "loss":
			if err := mend(ctx, weft, incident.GetId()); err != nil {
				log.Print(err)
			}
		}
	}
}

func mend(ctx context.Context, weft *client.Client, id uint64) error {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	incident, err := weft.Incident(ctx, id)
	if err != nil || incident.GetClosed() != nil {
		return err // the event may be old
	}
	if _, err := weft.AcknowledgeIncident(ctx, &weftv1.AcknowledgeIncidentRequest{Id: id, Ticket: "NET-1234"}); err != nil {
		return err
	}
	drain, err := weft.Drain(ctx, &weftv1.DrainRequest{
		RequestId: fmt.Sprint("reseat-", id), // one hold, however often this runs
		Reason:    "reseat the optic",
		Targets:   &weftv1.Targets{Cables: []*weftv1.Port{incident.GetFrom()}},
		Duration:  durationpb.New(time.Hour),
	})
	if refusal, ok := errors.AsType[*models.Refusal](err); ok && refusal.Ground == models.GroundUnsafe {
		return fmt.Errorf("a person must decide, since it cuts off %v: %w", refusal.CutOff, err)
	} else if err != nil {
		return err
	}
	hold, err := weft.WaitDrained(ctx, drain.GetHold().GetId())
	if err != nil {
		return err
	}

	fmt.Println("reseat", incident.GetPlace())

	if _, err := weft.Undrain(ctx, &weftv1.UndrainRequest{Id: hold.GetId(), Reason: "reseated"}); err != nil {
		return err
	}
	_, err = weft.WaitEnded(ctx, hold.GetId())
	return err
}

// A program asks where a tenant's packets die, and gives up waiting for them after two seconds.
func ExampleClient_Trace() {
	weft, err := client.New("127.0.0.1:9600")
	if err != nil {
		log.Print(err)
		return
	}
	defer weft.Close()

	stop := make(chan struct{})
	time.AfterFunc(2*time.Second, func() { close(stop) })
	trace, err := weft.Trace(context.Background(), &weftv1.TraceTask{
		Filter: &weftv1.Filter{Vni: new(uint32(7)), Inner: &weftv1.Match{Destination: "192.168.0.9", DestinationPort: 443}},
	}, stop, nil)
	if err != nil {
		log.Print(err)
		return
	}
	verdict := trace.GetVerdict()
	fmt.Println(verdict.GetCause(), "at", verdict.GetSwitch(), "-", verdict.GetText())
}
