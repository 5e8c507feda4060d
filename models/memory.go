package models

// Memory is what the controller keeps across a restart, or a part of it.
type Memory struct {
	Switches  []SwitchRecord
	Hosts     []Host
	Incidents []Incident
}

// A SwitchRecord is what is remembered of a switch.
type SwitchRecord struct {
	Name string
	// Programmed is set once the switch holds Weft's routes. Others send it
	// traffic only then.
	Programmed bool
	Ports      []CabledPort
}

// A CabledPort is a switch port with a known far end.
type CabledPort struct {
	Name   string
	Number PortNumber
	Peer   Port
}
