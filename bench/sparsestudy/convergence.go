package sparsestudy

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"

	"github.com/sgdboot/sgdboot/sparse"
)

// A Curve follows one method's relative error, epoch by epoch.
type Curve struct {
	Method string `json:"method"`
	// Tenth is the number of passes to a relative error of 10%, or zero if it never got there.
	Tenth int `json:"passes_to_10_percent"`
	// Final is the last relative error.
	Final float64 `json:"final_relative_error"`

	points plotter.XYs
}

// Converge runs the three methods of [sparse.Descend] on one sample, with their
// default steps, keeping two and a half times the true number of columns.
func Converge(ctx context.Context, p Problem, passes int) ([]Curve, error) {
	var curves []Curve
	err := p.eachSample(1, func(s Sample, _ uint64) error {
		for _, method := range []sparse.Method{sparse.SVRG, sparse.FullGradient, sparse.Stochastic} {
			c := Curve{Method: method.String(), points: plotter.XYs{{X: 0, Y: 1}}}
			trace := func(passes int, w []float64) bool {
				c.Final = floats.Distance(w, s.Truth, 2) / floats.Norm(s.Truth, 2)
				if c.Tenth == 0 && c.Final <= 0.1 {
					c.Tenth = passes
				}
				// A logarithmic axis has no place for zero.
				c.points = append(c.points, plotter.XY{X: float64(passes), Y: max(c.Final, 1e-17)})
				return true
			}
			schedule := sparse.Schedule{Method: method, Size: min(p.D, 5*p.K/2), Passes: passes, Trace: trace}
			if _, err := sparse.Descend(ctx, p.Model(), s.Rows, schedule); err != nil {
				return err
			}
			curves = append(curves, c)
		}
		return nil
	})
	return curves, err
}

// PlotCurves writes error against passes to a file, whose extension gives the format.
func PlotCurves(p Problem, curves []Curve, file string) error {
	figure := plot.New()
	figure.Title.Text = fmt.Sprintf("%d rows, %d columns, %d true, correlation %g", p.N, p.D, p.K, p.C)
	figure.X.Label.Text, figure.Y.Label.Text = "Passes over the data", "Relative error"
	figure.Y.Scale, figure.Y.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
	figure.Legend.Top = true
	figure.Add(plotter.NewGrid())
	for i, c := range curves {
		line, err := plotter.NewLine(c.points)
		if err != nil {
			return err
		}
		line.Color, line.Dashes, line.Width = plotutil.DarkColors[i], plotutil.Dashes(i), vg.Points(1.5)
		figure.Add(line)
		figure.Legend.Add(c.Method, line)
	}
	return figure.Save(16*vg.Centimeter, 10*vg.Centimeter, file)
}
