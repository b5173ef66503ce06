package webhook

import (
	"fmt"
	"strings"
	"time"
)

// ParseDuration reads a span such as 250ms, 1h30m or 90d. Unlike
// time.ParseDuration it knows days, and refuses a sign or a missing unit.
func ParseDuration(text string) (time.Duration, error) {
	const longestDays = 36500
	days, rest, hasDays := strings.Cut(text, "d")
	if !hasDays {
		days, rest = "0", text
	} else if rest == "" {
		rest = "0s"
	}
	hourPerDay, daysErr := time.ParseDuration(days + "h")
	span, restErr := time.ParseDuration(rest)
	if daysErr != nil || restErr != nil || rest == "0" || strings.ContainsAny(text, "+-") ||
		strings.Trim(days, "0123456789.") != "" || hourPerDay > longestDays*time.Hour || span > longestDays*24*time.Hour {
		return 0, fmt.Errorf("%.40q is not a duration; write a number and a unit (ms, s, m, h or d), such as 30s", text)
	}
	return 24*hourPerDay + span, nil
}
