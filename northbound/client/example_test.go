package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weft-sdn/weft/northbound/client"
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
