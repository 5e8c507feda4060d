package config

// Etcd says where several controllers keep their store and elect their leader.
type Etcd struct {
	Endpoints []string
}

func (r *reader) etcd(v value) {
	v.mapping(keys{"endpoints": func(v value) {
		for _, entry := range v.list() {
			r.config.Etcd.Endpoints = append(r.config.Etcd.Endpoints, entry.text())
		}
	}}, "endpoints")
}
