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
type History struct{ looks []*look }

// A look is what a plot needs of the reports at one time.
type look struct {
	title string
	level float64
	// rows is the most of any report.
	rows int64
	// terms have their reports' labels in their names. slopes lacks the intercepts, which on their own scale would flatten the rest.
	terms, slopes []Term
}

func newLook(reports []*Report) *look {
	l := &look{level: reports[0].Level}
	var outcomes []string
	for _, r := range reports {
		for j, t := range r.Terms {
			isSlope := j > 0 || t.Name != bootpath.Intercept || len(r.Terms) == 1
			if r.label != "" {
				t.Name = r.label + ": " + t.Name
			}
			if l.terms = append(l.terms, t); isSlope {
				l.slopes = append(l.slopes, t)
			}
		}
		l.rows, outcomes = max(l.rows, r.N), append(outcomes, r.Outcome)
	}
	if l.title = label(strings.Join(slices.Compact(outcomes), ", ")); len(reports) == 1 {
		if l.title != "" {
			l.title += ": "
		}
		l.title += fmt.Sprintf("%s, %d rows", reports[0].Model, l.rows)
	}
	return l
}

const maxHistory = 256

// Add appends the reports of one time, in place of the last if those have the same rows.
func (h *History) Add(reports ...*Report) {
	l := newLook(reports)
	if n := len(h.looks); n > 0 && h.looks[n-1].rows == l.rows {
		h.looks = h.looks[:n-1]
	}
	if len(h.looks) == maxHistory {
		// The axis is logarithmic, so drop the look whose neighbours are nearest on it.
		gap := func(i int) float64 { return float64(h.looks[i+1].rows) / float64(h.looks[i-1].rows) }
		crowded := 1
		for i := 2; i < maxHistory-1; i++ {
			if gap(i) < gap(crowded) {
				crowded = i
			}
		}
		h.looks = slices.Delete(h.looks, crowded, crowded+1)
	}
	h.looks = append(h.looks, l)
}

// Plot draws the coefficients with their intervals: side by side for one look, and against the rows for more.
func (h *History) Plot(path string) error {
	format, err := PlotFormat(path)
	if err != nil {
		return err
	}
	layout := h.panels
	if len(h.looks) == 1 {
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
	only := h.looks[0]
	terms, remark := shown(only.slopes, maxForestTerms)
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
	p.Title.Text = only.title
	p.X.Label.Text = fmt.Sprintf("Estimate and %.6g%% interval%s", 100*only.level, remark)
	p.Add(zero, whiskers, dots)
	p.NominalY(names...)
	return [][]*plot.Plot{{p}}, vg.Point{X: 520, Y: vg.Length(100 + 20*len(terms))}, nil
}

func (h *History) panels() ([][]*plot.Plot, vg.Point, error) {
	last := h.looks[len(h.looks)-1]
	terms, remark := shown(last.terms, maxHistoryTerms)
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
		p.X.Label.Text = fmt.Sprintf("Rows; %.6g%% band%s", 100*last.level, remark)
		plots[i/across][i%across] = p
	}
	return plots, vg.Point{X: vg.Length(280 * across), Y: vg.Length(190 * len(plots))}, nil
}

func (h *History) panel(name string) (*plot.Plot, error) {
	var middle, lower, upper plotter.XYs
	for _, l := range h.looks {
		if j := slices.IndexFunc(l.terms, func(t Term) bool { return t.Name == name && t.Why == "" }); j >= 0 {
			n, t := float64(l.rows), l.terms[j]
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
	p.X.Min, p.X.Max = float64(h.looks[0].rows), float64(h.looks[len(h.looks)-1].rows)
	if p.X.Max > 30*p.X.Min {
		p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
	}
	return p, nil
}
