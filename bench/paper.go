package bench

import (
	"fmt"
	"image/color"
	"math"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// A Cell is one setting of the paper's tables, with one law of multipliers.
type Cell struct {
	Study
	Table, Row      int // from zero
	Published, Ours Coverage
}

// PaperCells lists the cells of Tables 1 to 4. Those of Tables 3 and 4 come
// again with a burn-in. If reps is zero, each has the paper's number of runs.
func PaperCells(reps int) (cells []Cell) {
	for block, table := range []int{0, 1, 2, 3, 2, 3} {
		for row := range 5 {
			for k, law := range []kernel.Law{bootpath.Uniform, bootpath.Exponential} {
				s := Study{Model: "gmm", Method: "paper", Reps: 6000, D: 5 + 20*table, Signal: 1 + float64(row)/2, Weights: law}
				if table >= 2 {
					s = Study{Model: "logistic", Method: "paper", Reps: 3000, Lambda: float64(row) / 40, Toeplitz: float64(table-2) / 2, Weights: law, BurnIn: block >= 4}
				}
				if s.Seed = uint64(100*table + 10*row + k); reps > 0 {
					s.Reps = reps
				}
				score := func(column int) Score {
					pair := published[table][row][3*k+column]
					return Score{pair[0], pair[1] / 100}
				}
				cells = append(cells, Cell{Study: s, Table: table, Row: row, Published: Coverage{Quantile: score(0), Normal: score(1), Oracle: score(2)}})
			}
		}
	}
	return cells
}

func (c *Cell) title() string {
	title := fmt.Sprintf("Table %d: mixture, d = %d", c.Table+1, c.D)
	if c.Model == "logistic" {
		title = fmt.Sprintf("Table %d: logistic, correlation %g", c.Table+1, c.Toeplitz)
	}
	if c.BurnIn {
		title += ", with burn-in"
	}
	return title
}

// PaperTables returns Markdown tables of coverage, its Monte Carlo error, and 100 times the width.
func PaperTables(cells []Cell) string {
	var text strings.Builder
	for i, c := range cells {
		parameter, value := "s", c.Signal
		if c.Model == "logistic" {
			parameter, value = "λ", c.Lambda
		}
		if i == 0 || c.title() != cells[i-1].title() {
			fmt.Fprintf(&text, "\n### %s\n\n| %s | Multiplier | Quantile | Paper | Normal | Paper | Oracle | Paper | Refused |\n|%s\n", c.title(), parameter, strings.Repeat(" --- |", 9))
		}
		fmt.Fprintf(&text, "| %g | %v |", value, c.Weights)
		for _, pair := range [][2]Score{{c.Ours.Quantile, c.Published.Quantile}, {c.Ours.Normal, c.Published.Normal}, {c.Ours.Oracle, c.Published.Oracle}} {
			ours, theirs := pair[0], pair[1]
			fmt.Fprintf(&text, " %.3f ± %.3f (%.2f) | %.3f (%.2f) |", ours.Coverage, math.Sqrt(ours.Coverage*(1-ours.Coverage)/float64(c.Reps)), 100*ours.Width, theirs.Coverage, 100*theirs.Width)
		}
		fmt.Fprintf(&text, " %d |\n", c.Ours.Refused)
	}
	return text.String()
}

// PlotPaper draws our coverage against the published one, for both intervals, in the format that the file's name gives.
func PlotPaper(cells []Cell, file string) error {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = "Coverage of 95% intervals in paper mode", "published", "sgdboot"
	p.Add(plotter.NewGrid(), plotter.NewFunction(func(x float64) float64 { return x }))
	for from := 0; from < len(cells); {
		var points plotter.XYs
		first := cells[from]
		for ; from < len(cells) && cells[from].title() == first.title(); from++ {
			c := cells[from]
			points = append(points, plotter.XY{X: c.Published.Normal.Coverage, Y: c.Ours.Normal.Coverage}, plotter.XY{X: c.Published.Quantile.Coverage, Y: c.Ours.Quantile.Coverage})
		}
		scatter, err := plotter.NewScatter(points)
		if err != nil {
			return err
		}
		scatter.Color, scatter.Shape = palette[first.Table], draw.CircleGlyph{}
		if first.BurnIn {
			scatter.Shape = draw.CrossGlyph{}
		}
		p.Add(scatter)
		p.Legend.Add(first.title(), scatter)
	}
	p.Legend.Left = true
	return p.Save(20*vg.Centimeter, 15*vg.Centimeter, file)
}

// palette is Okabe and Ito's, which colour-blind readers can tell apart.
var palette = []color.Color{color.RGBA{0, 114, 178, 255}, color.RGBA{230, 159, 0, 255}, color.RGBA{0, 158, 115, 255}, color.RGBA{204, 121, 167, 255}}
