package updaterun

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/internal/source"
)

const (
	requestTimeout = 30 * time.Second
	fieldManager   = "rolloutgate-controller"
	grantAdvice    = "bind the ClusterRole rolloutgate-actions to its account (config/rbac/actions.yaml)"
)

// server reads and writes one API server, with no cache.
type server struct {
	reviews *authorization.AuthorizationV1Client
	// granted holds the permissions that the server has confirmed, until it next refuses a write.
	granted sync.Map
}

func connect(config *rest.Config) (*server, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout = -1, requestTimeout
	config.ContentType, config.AcceptContentTypes = "application/json", "application/json"
	reviews, err := authorization.NewForConfig(config)
	return &server{reviews: reviews}, err
}

// selection says which objects of a kind to list.
type selection struct {
	kind *source.Kind
	// namespace applies only to kinds that are Local. An empty name or placement selects all.
	namespace, name, placement string
}

// load puts the current objects of each selection into a Store. The lists run side by side, since a server
// may hold each until its cache has caught up, and kinds that decode the same objects share one.
func (s *server) load(ctx context.Context, store *source.Store, selections ...selection) error {
	type listing struct {
		items []json.RawMessage
		err   error
	}
	var running sync.WaitGroup
	byURL, listings := map[string]*listing{}, make([]*listing, len(selections))
	for i, from := range selections {
		request := s.list(from)
		url := request.URL().String()
		if byURL[url] == nil {
			l := &listing{}
			running.Go(func() { l.items, l.err = itemsOf(request.Do(ctx)) })
			byURL[url] = l
		}
		listings[i] = byURL[url]
	}
	running.Wait()
	for i, from := range selections {
		if err := listings[i].err; err != nil {
			return fmt.Errorf("listing %s: %w", resourceOf(from.kind), err)
		}
		for _, raw := range listings[i].items {
			store.Put(from.kind, from.kind.Decode(raw))
		}
		store.SetState(from.kind, nil)
	}
	return nil
}

func (s *server) list(from selection) *rest.Request {
	request := s.reviews.RESTClient().Get().AbsPath(pathOf(from.kind, from.namespace))
	if from.name != "" {
		request.Param("fieldSelector", "metadata.name="+from.name)
	}
	if from.placement != "" {
		request.Param("labelSelector", labelPlacement+"="+from.placement)
	}
	return request
}

func itemsOf(result rest.Result) ([]json.RawMessage, error) {
	if err := result.Error(); err != nil {
		return nil, err
	}
	var list struct {
		Items []json.RawMessage `json:"items"`
	}
	body, _ := result.Raw()
	err := json.Unmarshal(body, &list)
	return list.Items, err
}

// document is the part of a KubeFleet object that a write sends.
type document struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            runSpec           `json:"spec,omitzero"`
	Status          struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status,omitzero"`
}

// patch merges a change into exactly the version of the object that was read.
func (s *server) patch(ctx context.Context, kind *source.Kind, namespace string, object identity, subresource string, change document) error {
	change.Metadata.UID, change.Metadata.ResourceVersion = types.UID(object.uid), object.resourceVersion
	return s.send(ctx, s.reviews.RESTClient().Patch(types.MergePatchType).AbsPath(pathOf(kind, namespace), object.name, subresource), change)
}

func (s *server) create(ctx context.Context, kind *source.Kind, namespace string, object document) error {
	object.APIVersion, object.Kind = kind.Group+"/"+version, kind.Kind
	return s.send(ctx, s.reviews.RESTClient().Post().AbsPath(pathOf(kind, namespace)).SetHeader("Content-Type", "application/json"), object)
}

func (s *server) send(ctx context.Context, request *rest.Request, body document) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	// The client's own retries would repeat a write on a decision that has grown old.
	err = request.Param("fieldManager", fieldManager).MaxRetries(0).Body(encoded).Do(ctx).Error()
	if apierrors.IsForbidden(err) {
		s.granted.Clear()
	}
	return err
}

// permission is the right to make one kind of write.
type permission struct{ verb, resource, subresource, namespace string }

func (p permission) String() string {
	return p.verb + " " + strings.TrimSuffix(p.resource+"/"+p.subresource, "/")
}

// permissionsOf lists the writes that a gate asks for.
func permissionsOf(g *gate) []permission {
	var needed []permission
	kinds, namespace, actions := g.placement.kinds(), g.placement.namespace, g.spec.Actions
	if len(actions.Approve) > 0 {
		needed = append(needed, permission{"patch", resourceOf(kinds.request), "status", namespace})
	}
	if actions.OnFailure != "" {
		needed = append(needed, permission{"patch", resourceOf(kinds.run), "", namespace})
	}
	if actions.OnFailure == v1alpha1.FailureRollBack {
		needed = append(needed, permission{"create", resourceOf(kinds.run), "", namespace})
	}
	return needed
}

// firstMissing gives the first permission that the controller lacks, or nil.
func (s *server) firstMissing(ctx context.Context, needed []permission) (*permission, error) {
	for _, p := range needed {
		if _, granted := s.granted.Load(p); granted {
			continue
		}
		review := &authorizationv1.SelfSubjectAccessReview{}
		review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Verb: p.verb, Group: placementGroup, Resource: p.resource, Subresource: p.subresource, Namespace: p.namespace,
		}
		review, err := s.reviews.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err != nil {
			return nil, fmt.Errorf("asking whether the controller may %s: %w", p, err)
		}
		if !review.Status.Allowed {
			return &p, nil
		}
		s.granted.Store(p, struct{}{})
	}
	return nil, nil
}
