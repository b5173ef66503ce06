package configs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/viper"
)

const maxFileBytes = 1 << 20

// Load returns the defaults, overridden by the file if one is named, and then
// by BARID_ variables. It reports all bad values at once and writes nothing.
func Load(file string) (Config, error) {
	var text []byte
	if file != "" {
		var err error
		if text, err = readFile(file); err != nil {
			return Config{}, fmt.Errorf("read the config file: %w", err)
		}
	}
	return load(file, text)
}

func load(file string, text []byte) (Config, error) {
	c := Default()
	settings := c.settings()
	written, err := readYAML(file, text, settings)
	if err != nil {
		return Config{}, err
	}

	// viper decides which source wins. It is handed the file's values unread,
	// because its own reading loses lines, makes 83 of 0123 and 30 ns of 30.
	sources := viper.New()
	for _, s := range settings {
		sources.MustBindEnv(s.key, variable(s.key))
		if v, ok := written[s.key]; ok {
			if err := sources.MergeConfigMap(map[string]any{s.key: v}); err != nil {
				return Config{}, err
			}
		}
	}

	var errs []error
	for _, s := range settings {
		switch found := sources.Get(s.key).(type) {
		case value:
			errs = append(errs, s.set(found))
		case string:
			errs = append(errs, s.set(fromEnvironment(s.key, found)))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return Config{}, err
	}
	if err := c.checkCompanions(); err != nil {
		return Config{}, err
	}
	return c, nil
}

// variable returns the environment's name for a key.
func variable(key string) string {
	return "BARID_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
}

func readFile(name string) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is over 1 MiB; is it the right file?", name)
	}
	return text, err
}
