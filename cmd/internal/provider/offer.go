package provider

import (
	"time"

	"mockryx/internal/model"
)

// longestOffer ends the tools of a run that died before it could withdraw them.
const longestOffer = 2 * time.Minute

// An offer names the marker whose tools are listed, since a tools/list cannot carry one.
type offer struct {
	marker string
	until  time.Time
}

func (o *offer) update(marker string, tools []model.Tool) {
	switch {
	case len(tools) > 0:
		*o = offer{marker, time.Now().Add(longestOffer)}
	case marker == o.marker:
		*o = offer{}
	}
}

// current is empty if no tools are on offer.
func (o *offer) current() string {
	if time.Now().After(o.until) {
		return ""
	}
	return o.marker
}
