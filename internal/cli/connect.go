package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/weft-sdn/weft/internal/access"
	"github.com/weft-sdn/weft/internal/cli/login"
	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/socket"
)

const apiVariable = "WEFT_API"

// A connection holds the flags by which a command finds the controller and proves itself.
type connection struct {
	command   *cobra.Command
	config    string
	addresses []string
	login     *access.Client
}

// connectFlags adds --config, --api and the flags of package login to a command.
func connectFlags(c *cobra.Command) *connection {
	conn := &connection{command: c, login: login.Flags(c)}
	c.Flags().StringVar(&conn.config, "config", defaultConfig, "find the controller through this config `file`")
	c.Flags().StringSliceVar(&conn.addresses, "api", nil,
		"the controllers' API `addresses`, separated by commas ($"+apiVariable+"; default: the config's, or else "+config.DefaultAPI+")")
	c.MarkFlagsMutuallyExclusive("config", "api")
	return conn
}

// resolve returns the arguments of client.NewGroup, once the flags have been parsed.
func (c *connection) resolve() (addresses []string, options []grpc.DialOption, err error) {
	source, chosen := "--api", c.command.Flags().Changed
	switch addresses = c.addresses; {
	case chosen("api"):
	case !chosen("config") && os.Getenv(apiVariable) != "":
		source, addresses = apiVariable, strings.Split(os.Getenv(apiVariable), ",")
	default:
		cfg, err := config.Load(c.config)
		if errors.Is(err, fs.ErrNotExist) && !chosen("config") {
			cfg.API = config.DefaultAPI
		} else if err != nil {
			return nil, nil, err
		}
		addresses = []string{socket.FromHere(cfg.API)}
	}
	if addresses, err = socket.CheckAll(addresses); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", source, err)
	}
	options, err = c.login.DialOptions(addresses)
	return addresses, options, err
}
