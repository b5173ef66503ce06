package report

// Growth sets the figures of a large job against those of a small one.
type Growth struct {
	size  string
	small map[string][]float64
}

// NewGrowth returns a Growth whose small job is of the size given.
func NewGrowth(size string) *Growth { return &Growth{size: size, small: map[string][]float64{}} }

// Remember keeps a figure of the small job. Of several with one name, the median counts.
func (g *Growth) Remember(f Figure) { g.small[f.Name] = append(g.small[f.Name], f.Value) }

// Compare returns a figure of the large job with more to its name, judged by
// the small one's: a rate may fall to 0.7 of it, and anything else may treble.
func (g *Growth) Compare(f Figure, suffix string) Figure {
	values, known := g.small[f.Name]
	f.Name += suffix
	if !known {
		return f
	}
	small := Baseline{Name: "with " + g.size, Value: Median(values)}
	f.Against, f.Must = []Baseline{small}, small.AtMost(3)
	if f.Unit == PerSecond {
		f.Must = small.AtLeast(0.7)
	}
	return f.Noting(f.Unit.Format(small.Value) + " " + small.Name)
}
