package bench

import (
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// PlotMatches draws each match's ratio, with a line for each peer, in the format that the file's name gives.
func PlotMatches(matches []Match, file string) error {
	var names []string
	var ratios, targets plotter.XYs
	for _, m := range matches {
		name := m.Suite + ": " + m.Peer
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		line := float64(slices.Index(names, name))
		ratios, targets = append(ratios, plotter.XY{X: m.Ours / m.Theirs, Y: line}), append(targets, plotter.XY{X: m.Target, Y: line})
	}
	p := plot.New()
	p.Title.Text, p.X.Label.Text = "Speed of sgdboot over the peer's", "ratio of medians"
	p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
	p.Add(plotter.NewGrid())
	for i, points := range []plotter.XYs{ratios, targets} {
		scatter, err := plotter.NewScatter(points)
		if err != nil {
			return err
		}
		scatter.Color, scatter.Shape = palette[i], []draw.GlyphDrawer{draw.CircleGlyph{}, draw.CrossGlyph{}}[i]
		p.Add(scatter)
		p.Legend.Add([]string{"measured", "target"}[i], scatter)
	}
	p.NominalY(names...)
	p.X.Min, p.X.Max, p.Legend.Top = p.X.Min/1.2, p.X.Max*1.2, true
	return p.Save(20*vg.Centimeter, 12*vg.Centimeter, file)
}
