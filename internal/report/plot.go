package report

import (
	"bytes"
	"errors"
	"fmt"
	"image/color"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/plain"
)

// More terms than these cannot be read on one page, so a plot shows the first and says so.
const (
	maxForestTerms  = 100
	maxHistoryTerms = 24
)

var (
	ink  = color.NRGBA{R: 0x1f, G: 0x5f, B: 0xa8, A: 0xff}
	wash = color.NRGBA{R: 0xc7, G: 0xd7, B: 0xe9, A: 0xff}
)

// PlotFormat returns svg or png, by the file's name.
func PlotFormat(path string) (string, error) {
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	if format != "svg" && format != "png" {
		return "", fmt.Errorf("the plot %q must end in .svg or .png", path)
	}
	return format, nil
}

// A History holds a stream's reports, and thins them as they grow many.
type History struct{ reports []*Report }

const maxHistory = 256

// Add appends a report, in place of the last if that has the same rows.
func (h *History) Add(r *Report) {
	if n := len(h.reports); n > 0 && h.reports[n-1].N == r.N {
		h.reports = h.reports[:n-1]
	}
	if len(h.reports) == maxHistory {
		// The axis is logarithmic, so drop the report whose neighbours are nearest on it.
		gap := func(i int) float64 { return float64(h.reports[i+1].N) / float64(h.reports[i-1].N) }
		crowded := 1
		for i := 2; i < maxHistory-1; i++ {
			if gap(i) < gap(crowded) {
				crowded = i
			}
		}
		h.reports = slices.Delete(h.reports, crowded, crowded+1)
	}
	light := *r
	light.result = nil
	h.reports = append(h.reports, &light)
}

// Plot draws the coefficients with their intervals: side by side for one report, and against the rows for more.
func (h *History) Plot(path string) error {
	format, err := PlotFormat(path)
	if err != nil {
		return err
	}
	layout := h.panels
	if len(h.reports) == 1 {
		layout = h.forest
	}
	plots, size, err := layout()
	if err != nil {
		return err
	}
	canvas, err := draw.NewFormattedCanvas(size.X, size.Y, format)
	if err != nil {
		return err
	}
	const pad = 10
	tiles := draw.Tiles{Rows: len(plots), Cols: len(plots[0]), PadX: pad, PadY: pad, PadTop: pad, PadBottom: pad, PadLeft: pad, PadRight: pad}
	for i, row := range plot.Align(plots, tiles, draw.New(canvas)) {
		for j, tile := range row {
			if plots[i][j] != nil {
				plots[i][j].Draw(tile)
			}
		}
	}
	var image bytes.Buffer
	if _, err := canvas.WriteTo(&image); err != nil {
		return err
	}
	return os.WriteFile(path, image.Bytes(), 0o666)
}

func label(text string) string { return fmt.Sprintf("%.40s", plain.Text(text)) }

// shown returns the first terms that have an interval, and a remark if there are others.
func shown(all []Term, limit int) (terms []Term, remark string) {
	terms = slices.DeleteFunc(slices.Clone(all), func(t Term) bool { return t.Why != "" })
	if without := len(all) - len(terms); without > 0 {
		remark = fmt.Sprintf(" (%d with no interval left out)", without)
	}
	if len(terms) <= limit {
		return terms, remark
	}
	return terms[:limit], fmt.Sprintf(" (first %d of %d terms)", limit, len(all))
}

func (h *History) forest() ([][]*plot.Plot, vg.Point, error) {
	r := h.reports[0]
	terms := r.Terms
	if len(terms) > 1 && terms[0].Name == bootpath.Intercept {
		terms = terms[1:] // on its own scale, it would flatten the rest
	}
	terms, remark := shown(terms, maxForestTerms)
	if len(terms) == 0 {
		return nil, vg.Point{}, errors.New("there is no term with an interval to plot")
	}
	var bars struct {
		plotter.XYs
		plotter.XErrors
	}
	var names []string
	for i, t := range slices.Backward(terms) {
		bars.XYs = append(bars.XYs, plotter.XY{X: t.Estimate, Y: float64(len(terms) - 1 - i)})
		bars.XErrors = append(bars.XErrors, struct{ Low, High float64 }{t.Estimate - t.Lower, t.Upper - t.Estimate})
		names = append(names, label(t.Name))
	}
	whiskers, err1 := plotter.NewXErrorBars(bars)
	dots, err2 := plotter.NewScatter(bars)
	zero, err3 := plotter.NewLine(plotter.XYs{{Y: -0.5}, {Y: float64(len(terms)) - 0.5}})
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, vg.Point{}, err
	}
	whiskers.Color, dots.Color, dots.Shape, zero.Color = ink, ink, draw.CircleGlyph{}, wash
	p := plot.New()
	p.Title.Text = fmt.Sprintf("%s: %s, %d rows", label(r.Outcome), r.Model, r.N)
	p.X.Label.Text = fmt.Sprintf("Estimate and %.6g%% interval%s", 100*r.Level, remark)
	p.Add(zero, whiskers, dots)
	p.NominalY(names...)
	return [][]*plot.Plot{{p}}, vg.Point{X: 520, Y: vg.Length(100 + 20*len(terms))}, nil
}

func (h *History) panels() ([][]*plot.Plot, vg.Point, error) {
	last := h.reports[len(h.reports)-1]
	terms, remark := shown(last.Terms, maxHistoryTerms)
	if len(terms) == 0 {
		return nil, vg.Point{}, errors.New("there is no term with an interval to plot")
	}
	across := int(math.Ceil(math.Sqrt(float64(len(terms)))))
	var plots [][]*plot.Plot
	for i, t := range terms {
		if i%across == 0 {
			plots = append(plots, make([]*plot.Plot, across))
		}
		p, err := h.panel(t.Name)
		if err != nil {
			return nil, vg.Point{}, err
		}
		p.X.Label.Text = fmt.Sprintf("Rows; %.6g%% band%s", 100*last.Level, remark)
		plots[i/across][i%across] = p
	}
	return plots, vg.Point{X: vg.Length(280 * across), Y: vg.Length(190 * len(plots))}, nil
}

func (h *History) panel(name string) (*plot.Plot, error) {
	var middle, lower, upper plotter.XYs
	for _, r := range h.reports {
		if j := slices.IndexFunc(r.Terms, func(t Term) bool { return t.Name == name && t.Why == "" }); j >= 0 {
			n, t := float64(r.N), r.Terms[j]
			middle = append(middle, plotter.XY{X: n, Y: t.Estimate})
			lower, upper = append(lower, plotter.XY{X: n, Y: t.Lower}), append(upper, plotter.XY{X: n, Y: t.Upper})
		}
	}
	slices.Reverse(upper)
	band, err1 := plotter.NewPolygon(slices.Concat(lower, upper))
	line, err2 := plotter.NewLine(middle)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	band.Color, band.LineStyle.Color, line.Color = wash, wash, ink
	p := plot.New()
	p.Title.Text = label(name)
	p.Add(band, line)
	p.X.Min, p.X.Max = float64(h.reports[0].N), float64(h.reports[len(h.reports)-1].N)
	if p.X.Max > 30*p.X.Min {
		p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
	}
	return p, nil
}
